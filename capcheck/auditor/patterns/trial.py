"""One candidate before a witness: its answers so far, and what they show."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.patterns.extent import MIN_CONTROLS, Controls, Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.witnesses import Witness
from capcheck.core.findings import Interval, PatternStatus, Tally
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.errors import ASSUMED, ErrorRates
from capcheck.stats.false_rates import APART, RATES, WHOLLY, Posterior, learned_prior
from capcheck.stats.outcomes import Counts

MOST_DRAWS = 48
# A few true claims about small things can draw nothing but "no".
FEWEST_ANSWERS = 10
# One draw in so many is of a claim that the detector believes, to learn what it overlooks.
BELIEVED_EVERY = 6
# A rival that outdoes a claim in image after image marks it out, though no `p_false` shows that.
APART_IF_OUTDONE = 0.25
# The share of controls that a witness must get right.
CONTROLS_RIGHT = 0.7
LIKENESS_SAMPLE = 2000
# The share of a thing's hidden cases with a trigger may be so many times that of plain ones.
GATHERED = 3
# Neither that nor terse captions bring the expected number below this. Where the detector sees a
# thing says little of where it hides, unless it has shown that it knows the word, by believing it.
FEWEST_HIDDEN, FEWEST_HIDDEN_IF_KNOWN = 2, 0.5
KNOWN_FROM = 3

Side = Literal["present", "absent"]


class Docket:
    """The dataset's claims and all answers on them. Each is judged in the light of the others."""

    def __init__(
        self, groups: Sequence[Group], witnesses: Sequence[Witness], images: Images, floor: float
    ) -> None:
        self.groups, self.witnesses, self.floor = groups, witnesses, floor
        self._images = len(images.units)
        mean = images.vectors[images.units[:LIKENESS_SAMPLE]].astype(np.float32).mean(axis=0)
        self.likeness = float(mean @ mean)
        self.answers: dict[Group, dict[int, float | None]] = defaultdict(dict)
        """For each claim, by unit: the probability that it is true."""
        self._likelihoods: dict[tuple[Group, int], np.ndarray] = {}
        self._errors: dict[Group, ErrorRates] = {}

    def witness(self, group: Group) -> Witness | None:
        return next((one for one in self.witnesses if one.cost(group)), None)

    def errors(self, group: Group) -> ErrorRates:
        if group not in self._errors:
            witness = self.witness(group)
            self._errors[group] = witness.errors(group) if witness else ASSUMED
        return self._errors[group]

    def prior(self, group: Group, apart: float, wholly: float = WHOLLY) -> np.ndarray:
        """From the other claims that are as often in doubt. A plain sky says nothing of cups."""
        peers = [one for one in self._doubted if one is not group and _alike(one, group)]
        chosen = [self._doubted[one] for one in peers]
        return learned_prior([self._likelihood(one) for one in peers], apart, chosen, wholly)

    @cached_property
    def _doubted(self) -> dict[Group, np.ndarray]:
        """With the chances of being among them."""
        return {
            one: errors.model.doubted_over(self.floor)
            for one in self.groups
            if np.mean(one.doubts >= (errors := self.errors(one)).doubts[0]) > self.floor
        }

    def hidden(self, extent: Extent, counts: Counts) -> float:
        """How many of a candidate's claims are expected to be true, and missed by both models."""
        candidate = extent.candidate
        rates = self.errors(candidate.group).hidden
        hidden = rates.expected(extent.images, self.likeness if candidate.everywhere else 1, counts)
        if candidate.rival or not rates.doubted:
            return hidden
        anywhere = rates.expected(self._images, self.likeness, counts)
        gathered = min(hidden, anywhere * min(GATHERED * extent.sightings, 1))
        others = sum(n for one, n in self._doubted_things.items() if one is not candidate.group)
        believed = (candidate.group.doubts < self.errors(candidate.group).doubts[0]).sum()
        fewest = FEWEST_HIDDEN_IF_KNOWN if believed >= KNOWN_FROM else FEWEST_HIDDEN
        return max(gathered * rates.thoroughness(others / self._images), min(hidden, fewest))

    @cached_property
    def _doubted_things(self) -> dict[Group, int]:
        things = (one for one in self.groups if one.kind.is_thing)
        return {one: int((one.doubts >= self.errors(one).doubts[0]).sum()) for one in things}

    def _likelihood(self, group: Group) -> np.ndarray:
        key = group, len(answers := self.answers[group])
        if key not in self._likelihoods:
            errors = self.errors(group)
            counts = errors.count(group.doubts, _truths(group.units, answers, silence=1))
            # With no allowance for terse captions, which would add up over many claims.
            hidden = errors.hidden.expected(self._images, self.likeness, counts)
            self._likelihoods[key] = errors.model.likelihood(counts, hidden)
        return self._likelihoods[key]


@dataclass(eq=False)
class Trial:
    extent: Extent
    docket: Docket
    drawn: int = 0
    controls: dict[Side, list[float | None]] = field(default_factory=dict)
    """The answers to each side's controls, once they have been asked."""
    confidence: float = 0
    """That over the floor's share of its rows are false, as of the last `weigh`."""
    status: PatternStatus = "suspected"
    reason: str = ""

    @property
    def group(self) -> Group:
        return self.extent.candidate.group

    @cached_property
    def witness(self) -> Witness | None:
        return self.docket.witness(self.group)

    @cached_property
    def questions(self) -> Controls | None:
        return self.witness.controls(self.extent) if self.witness else None

    @cached_property
    def errors(self) -> ErrorRates:
        errors = self.docket.errors(self.group)
        return errors.with_blind_detector() if self.extent.candidate.rival else errors

    @cached_property
    def firsts(self) -> pl.DataFrame:
        return self.extent.mentions.unique("unit", keep="first", maintain_order=True)

    @property
    def _doubted_from(self) -> float:
        """Where a rival outdoes a claim, it is in doubt whatever its `p_false`."""
        return 0 if self.extent.candidate.rival else self.errors.doubts[0]

    @cached_property
    def doubted_share(self) -> float:
        return float(np.mean(self.firsts["p_false"].to_numpy() >= self._doubted_from))

    @cached_property
    def draws(self) -> pl.DataFrame:
        """Fixed before any answer. Doubted claims are in random order, and so are the rest."""
        if self.witness and not self.witness.stratified:
            return self.firsts.head(MOST_DRAWS)
        doubted = pl.col("p_false") >= self._doubted_from
        turn = (pl.int_range(pl.len()).over(doubted) + 1) * pl.when(doubted).then(1).otherwise(
            BELIEVED_EVERY - 1
        )
        last = doubted.sum().clip(FEWEST_ANSWERS) + FEWEST_ANSWERS
        return self.firsts.filter(turn <= last).sort(turn, maintain_order=True).head(MOST_DRAWS)

    @property
    def truths(self) -> list[float | None]:
        answers = self.docket.answers[self.group]
        return [answers[unit] for unit in self.draws["unit"][: self.drawn]]

    def weigh(self) -> None:
        self.confidence = self.posterior(self.firsts).above(self.docket.floor)

    def posterior(
        self, rows: pl.DataFrame, silence: float = 1, prior: np.ndarray | None = None
    ) -> Posterior:
        """`silence` stands for an unanswered question, which must never count as a no."""
        errors = self.errors
        truths = _truths(rows["unit"].to_numpy(), self.docket.answers[self.group], silence)
        prior = self.docket.prior(self.group, self._apart) if prior is None else prior
        counts = errors.count(rows["p_false"].to_numpy(), truths)
        hidden = self.docket.hidden(self.extent, counts)
        return errors.model.posterior(counts, hidden, prior)

    @property
    def _apart(self) -> float:
        return APART_IF_OUTDONE if self.extent.candidate.rival else APART

    @property
    def false_rate(self) -> Interval:
        """A confirmed pattern's is given that it is one: `confidence` holds the doubt about that.

        It favours no rate. Otherwise the true claims that look false would all count as false.
        """
        prior = None
        if self.status == "confirmed":
            prior = self.docket.prior(self.group, self._apart, 0) * (self.docket.floor <= RATES)
        rate = self.posterior(self.firsts, 1, prior).interval()
        if self.tally.unanswered:
            rate.high = max(rate.high, self.posterior(self.firsts, np.nan, prior).interval().high)
        return rate

    def count(self, truths: Sequence[float | None]) -> Tally:
        given = [truth for truth in truths if truth is not None]
        yes = sum(truth >= EVEN_ODDS for truth in given)
        no = sum(truth < min(self.witness.firm_below, EVEN_ODDS) for truth in given if self.witness)
        unsure = len(given) - yes - no
        return Tally(yes=yes, no=no, unsure=unsure, unanswered=len(truths) - len(given))

    @property
    def tally(self) -> Tally:
        return self.count(self.truths)

    @property
    def present(self) -> Tally:
        return self.count(self.controls.get("present", []))

    @property
    def absent(self) -> Tally:
        return self.count(self.controls.get("absent", []))

    @property
    def draws_left(self) -> int:
        return len(self.draws) - self.drawn

    @property
    def testable(self) -> bool:
        return len(self.draws) >= FEWEST_ANSWERS

    @property
    def borne_out(self) -> bool:
        """Whatever is inferred, both models together must reject over the floor's share of rows."""
        doubted = (self.draws["p_false"] >= self._doubted_from)[: self.drawn]
        tally = self.count([one for one, fits in zip(self.truths, doubted, strict=True) if fits])
        rejected = tally.no / max(int(doubted.sum()), 1) * self.doubted_share
        # A side or a colour was measured on planted claims, which are plainer than a captioner's.
        if self.group.subject and self.witness and self.witness.stratified and tally.no < tally.yes:
            return False
        return self.tally.answers >= FEWEST_ANSWERS and rejected > self.docket.floor

    @property
    def sees_it(self) -> bool:
        """It affirms the very thing, and seldom denies it where it surely is."""
        if self.questions is None:
            return True
        present = self.present
        spared = present.answers - present.no
        missed = self.count(self.controls.get("present", [])[: self.questions.sure]).no
        return present.yes >= MIN_CONTROLS and spared >= CONTROLS_RIGHT * (spared + missed)

    @property
    def yields(self) -> bool:
        """It says yes even where the thing is not."""
        return 2 * self.absent.yes > self.absent.answers


def _alike(one: Group, other: Group) -> bool:
    """A captioner that invents things need not miscount them too."""
    return one.kind is other.kind or (one.kind.is_thing and other.kind.is_thing)


def _truths(units: np.ndarray, answers: Mapping[int, float | None], silence: float) -> np.ndarray:
    """NaN for a unit that was not asked about."""
    truths, asked = np.full(len(units), np.nan), np.isin(units, list(answers))
    given = (answers[unit] for unit in units[asked].tolist())
    truths[asked] = [silence if truth is None else truth for truth in given]
    return truths
