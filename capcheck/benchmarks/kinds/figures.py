"""What became of the false words and of the true claims, for one sort of error or one file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from capcheck.benchmarks.kinds.cases import Case, Words
from capcheck.benchmarks.measures import share
from capcheck.runs.result import CheckedClaim, Result

FALSE_ALARMS = 0.1
ERROR_COLUMNS = ["Errors", "Checked", "Caught", "True claims marked", "Caught at 10% false alarms"]
CAPTION_COLUMNS = [
    "Captions",
    "Wrong, with a mark",
    "Right, with a mark",
    "Wrong, flagged",
    "Right, flagged",
    "Wrong, when 10% of true claims are marked",
]


@dataclass(frozen=True)
class Outcome:
    case: Case
    result: Result

    def at(self, words: Words) -> list[CheckedClaim]:
        """The checked claims that touch some words. A planted claim must be read as its kind."""
        kind = self.case.claim.kind if self.case.claim else None
        return [
            one
            for one in self.checked
            if one.start < words.end and words.start < one.end and kind in (None, one.kind)
        ]

    @property
    def checked(self) -> list[CheckedClaim]:
        return [one for one in self.result.claims if one.p_false is not None]


def error_rows(title: str, outcomes: Sequence[Outcome]) -> list[list[object]]:
    """One row, and then one for each sort of error that the file tells apart."""
    true = _true_claims(outcomes)
    cut = _cut(true)
    errors = defaultdict(list)
    for one in outcomes:
        for words in one.case.false:
            errors[words.group].append(one.at(words))

    def row(name: str, found: Sequence[list[CheckedClaim]], alarms: str | None) -> list[object]:
        checked, caught = share(list(map(bool, found))), share(list(map(_marked, found)))
        return [name, checked, caught, alarms, share([_above(one, cut) for one in found])]

    every = [one for found in errors.values() for one in found]
    return [
        row(title, every, share([_marked([one]) for one in true])),
        *(row(f"{title}: {name}", errors[name], None) for name in sorted(filter(None, errors))),
    ]


def caption_row(title: str, outcomes: Sequence[Outcome]) -> list[object]:
    wrong, right = ([one for one in outcomes if bool(one.case.false) == v] for v in (True, False))
    cut = _cut(_true_claims(outcomes))
    return [
        title,
        *(share([_marked(one.checked) for one in part]) for part in (wrong, right)),
        *(share([one.result.status == "flagged" for one in part]) for part in (wrong, right)),
        share([_above(one.checked, cut) for one in wrong]),
    ]


def _true_claims(outcomes: Sequence[Outcome]) -> list[CheckedClaim]:
    """Those of the right captions. For a photo with none, those outside the false words."""
    has_right = {one.case.image for one in outcomes if not one.case.false}
    found = {}
    for one in outcomes:
        if one.case.false and one.case.image in has_right:
            continue
        false = [claim for words in one.case.false for claim in one.at(words)]
        for claim in one.at(one.case.tested) if one.case.tested else one.checked:
            if claim not in false:
                found[one.case.image, claim.kind, claim.concept] = claim
    return list(found.values())


def _cut(true: Sequence[CheckedClaim]) -> float:
    """The lowest that leaves no more than a tenth of the true claims above it."""
    chances = [one.p_false or 0 for one in true]
    return float(np.quantile(chances, 1 - FALSE_ALARMS, method="higher")) if chances else 1


def _marked(claims: Iterable[CheckedClaim]) -> bool:
    return any(one.verdict == "unsupported" for one in claims)


def _above(claims: Iterable[CheckedClaim], cut: float) -> bool:
    return any((one.p_false or 0) > cut for one in claims)
