"""What can confirm a pattern: evidence with known errors, which did not propose it."""

import sys
from collections.abc import Sequence
from typing import Protocol

import numpy as np
import polars as pl

from capcheck.auditor.evidence.close_up import has_halves
from capcheck.auditor.evidence.questioning import Panel, Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.extent import MIN_CONTROLS, PRESENT_CONTROLS, Controls, Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.claims.kinds import kind_of
from capcheck.claims.kinds.objects import Object
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.errors import ASSUMED, MISREAD, ErrorRates
from capcheck.profiles.profile import Profile
from capcheck.stats.association import sigmoid


class Witness(Protocol):
    name: str
    """As the pattern records it, and as it reads after "the"."""
    firm_below: float
    """An answer from here to even odds is `unsure`."""
    stratified: bool
    """Whether it is asked mostly about the claims in doubt, and not about any alike."""

    @property
    def left(self) -> int:
        """What remains of its budget."""
        ...

    def cost(self, group: Group) -> int | None:
        """Of one answer on this claim. None if it cannot speak to it."""
        ...

    def errors(self, group: Group) -> ErrorRates: ...

    def controls(self, extent: Extent) -> Controls | None:
        """What must show that it can see the very thing. None if that was shown beforehand."""
        ...

    def testify(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str]
    ) -> list[float | None]:
        """The probability that each claim is true, or None."""
        ...


def errors_name(kind: str, value: str | None, unseen: bool) -> str:
    """Under which a profile holds the judge's errors on such a claim."""
    if kind_of(kind).is_thing:
        return Object.name
    return "side" if has_halves(kind, value) else f"{kind} alone" if unseen else kind


class JudgeWitness:
    name = JudgeSource.name
    stratified = True

    def __init__(self, judge: JudgeSource, panel: Panel, profile: Profile) -> None:
        self._judge, self._panel, self._errors = judge, panel, profile.errors(judge.info)
        self.firm_below: float = getattr(judge.judge, "firm_below", EVEN_ODDS)

    @property
    def left(self) -> int:
        return self._panel.left

    def cost(self, group: Group) -> int | None:
        if not self._judge.sees(group.claim, group.kind.name) or self.errors(group).is_blind:
            return None
        if has_halves(group.kind.name, group.value) and Object.name in self._judge.kinds:
            return 2
        return 1 if group.kind.name in self._judge.kinds else None

    def errors(self, group: Group) -> ErrorRates:
        """A judge that was measured on objects alone is taken to be no better at the rest."""
        is_thing = group.kind.is_thing
        own = self._errors.get(errors_name(group.kind.name, group.value, group.unseen))
        if measured := own or self._errors.get(Object.name):
            rates = own if own and group.fitted else measured.with_any_detector()
        else:
            rates = ASSUMED.model_copy(update={"answers": (self.firm_below,)})
        rates = rates.with_blind_detector() if group.unseen else rates
        return rates if is_thing else rates.model_copy(update={"hidden": MISREAD})

    def controls(self, extent: Extent) -> Controls:
        return extent.controls

    def testify(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str]
    ) -> list[float | None]:
        truths: dict[int, float | None] = {}
        for close in (False, True):
            own = [at for at, one in enumerate(queries) if has_halves(one.kind, one.value) == close]
            asked, ids = [queries[at] for at in own], [patterns[at] for at in own]
            answers = self._panel.ask(asked, purpose, ids, close)
            truths |= zip(
                own, answers if close else map(self._rescaled, asked, answers), strict=True
            )
        return [truths[at] for at in range(len(queries))]

    def _rescaled(self, query: Query, truth: float | None) -> float | None:
        """As the runtime that was measured would have answered."""
        if truth is None:
            return None
        odds = float(np.exp(self._judge.trust.offset * (-1 if kind_of(query.kind).denies else 1)))
        return truth * odds / (truth * odds + 1 - truth)


class EncoderWitness:
    """For a run whose detector is the judge, which cannot confirm itself."""

    name = "encoder"
    firm_below = EVEN_ODDS
    left = sys.maxsize
    stratified = True

    def __init__(self, images: Images) -> None:
        self._images = images

    def cost(self, group: Group) -> int | None:
        return 1 if group.kind.is_thing else None

    def errors(self, group: Group) -> ErrorRates:
        return ASSUMED

    def controls(self, extent: Extent) -> Controls:
        """It cannot choose its own, so they are the claims that the detector is surest of."""
        sound = extent.candidate.group.firsts.filter(
            pl.col("p_false") < self._images.profile.cuts.open
        )
        surest = sound.sort("p_false", maintain_order=True).head(PRESENT_CONTROLS)
        present = [Query.about(mention) for mention in surest.iter_rows(named=True)]
        return Controls(present if len(present) >= MIN_CONTROLS else [], len(present), [])

    def testify(
        self, queries: Sequence[Query], purpose: str, patterns: Sequence[str]
    ) -> list[float | None]:
        positions = np.array([query.position for query in queries], int)
        shown = self._images.show(positions, [query.concept for query in queries]).diagonal()
        return sigmoid(shown - self._images.profile.encoder.even).tolist()
