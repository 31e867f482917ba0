"""A stand-in judge that knows what was planted. It shows how much a perfect one could catch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from capcheck.benchmarks.kinds.cases import Case
from capcheck.claims.kinds import KINDS
from capcheck.datasets.images import picture_of
from capcheck.detectors.protocols import Answer, Question


class Oracle:
    """It denies only the very claims that were planted as false, so a misread caption is a miss."""

    kinds = KINDS

    def __init__(self, cases: Iterable[Case]) -> None:
        self._false = defaultdict(set)
        for case in cases:
            if case.claim and case.false:
                key = picture_of(case.image.read_bytes()).key
                self._false[key].add(case.claim.concept)

    def answer(self, questions: Sequence[Question]) -> list[Answer]:
        return [Answer(float(one.concept not in self._false[one.picture.key])) for one in questions]
