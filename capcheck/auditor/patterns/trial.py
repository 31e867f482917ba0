"""One candidate before a witness: its answers so far, and what they show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.patterns.docket import Docket, truths_of
from capcheck.auditor.patterns.extent import MIN_CONTROLS, Controls, Extent
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.witnesses import Witness
from capcheck.core.findings import Interval, PatternStatus, Tally
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.errors import ErrorRates
from capcheck.stats import habits
from capcheck.stats.false_rates import RATES, Posterior

MOST_DRAWS = 48
# A few true claims about small things can draw nothing but "no".
FEWEST_ANSWERS = 10
# One draw in so many is of a claim that the detector believes, to learn what it overlooks.
BELIEVED_EVERY = 6
# A rival that outdoes a claim in image after image marks it out, though no `p_false` shows that.
APART_IF_OUTDONE = 0.25
# The share of controls that a witness must get right.
CONTROLS_RIGHT = 0.7

Side = Literal["present", "absent"]


@dataclass(eq=False)
class Trial:
    extent: Extent
    docket: Docket
    drawn: int = 0
    controls: dict[Side, list[float | None]] = field(default_factory=dict)
    """The answers to each side's controls, once they have been asked."""
    confidence: float = 0
    """That over the floor's share of its rows are false, as of the last `weigh`."""
    unaided: float = 0
    """The same by the witness's answers alone, without the third opinion."""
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

    def hear_third_opinion(self) -> bool:
        """On the answers that it has not yet reweighed. Says whether there were any."""
        third, heard = self.docket.third, self.docket.reweighed[self.group]
        answers = self.docket.answers[self.group]
        if len(heard) == len(answers) or not (third and third.takes(self.extent)):
            return False
        new = self.group.firsts.filter(pl.col("unit").is_in(list(answers.keys() - heard.keys())))
        queries = [Query.about(mention) for mention in new.iter_rows(named=True)]
        truths = third.reweigh(queries, [answers[unit] for unit in new["unit"]])
        heard.update(zip(new["unit"], truths, strict=True))
        return True

    @property
    def lacks_third_opinion(self) -> bool:
        """On some answer, where it should have been heard."""
        answers, heard = self.docket.answers[self.group], self.docket.reweighed[self.group]
        return any(heard[unit] is None and answers[unit] is not None for unit in heard)

    def weigh(self) -> None:
        """Each model has things that it is blind to, so it is as sure as the less sure reading."""
        self.confidence = self.unaided = self.posterior(self.firsts).above(self.docket.floor)
        third, heard = self.docket.third, self.docket.reweighed[self.group]
        if third and heard and not self.extent.candidate.rival:
            both = self._posterior(self.firsts, third.errors, heard).above(self.docket.floor)
            self.confidence = min(self.unaided, both)

    def posterior(self, rows: pl.DataFrame, silence: float = 1, real: bool = False) -> Posterior:
        """`silence` stands for an unanswered question, which must never count as a no.

        A `real` pattern is known to be one. It is not expected to be wholly false, or the true
        claims that look false would all count as false.
        """
        return self._posterior(rows, self.errors, self.docket.answers[self.group], silence, real)

    def _posterior(
        self,
        rows: pl.DataFrame,
        errors: ErrorRates,
        answers: Mapping[int, float | None],
        silence: float = 1,
        real: bool = False,
    ) -> Posterior:
        doubts = rows["p_false"].to_numpy()
        counts = errors.count(doubts, truths_of(rows["unit"].to_numpy(), answers, silence))
        apart = APART_IF_OUTDONE if self.extent.candidate.rival else habits.APART
        wholly = 0 if real else habits.WHOLLY
        priors = habits.priors(doubts, errors.model.doubting(counts), apart, wholly)
        prior = habits.learned_prior(priors, self.docket.peers(self.group))
        if real:
            prior *= self.docket.floor <= RATES
        hidden = self.docket.hidden(self.extent, errors.hidden, counts)
        return errors.model.posterior(counts, hidden, prior)

    @property
    def false_rate(self) -> Interval:
        """If it is confirmed, given that it is a pattern: `confidence` holds that doubt."""
        real = self.status == "confirmed"
        rate = self.posterior(self.firsts, 1, real).interval()
        if self.tally.unanswered:
            rate.high = max(rate.high, self.posterior(self.firsts, np.nan, real).interval().high)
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
