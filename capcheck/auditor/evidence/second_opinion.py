"""How the judge's budget is spent, and how its answers become evidence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from capcheck.auditor.evidence.cascade import open_claims
from capcheck.auditor.evidence.false_share import OPEN, ask_at_random
from capcheck.auditor.evidence.fusion import SAME_QUESTION, Evidence
from capcheck.auditor.evidence.judge_check import MOST_CONTROLS, check_judge, earned
from capcheck.auditor.evidence.questioning import CLOSE_UP, Panel, Query
from capcheck.auditor.images import Images
from capcheck.auditor.settings import Settings
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.source import SHOWN
from capcheck.runs.record import JudgeCheck

# Of the budget, the most that goes to controls, to patterns and to the random sample. Open claims
# get whatever those leave.
CONTROL_SHARE, PATTERN_SHARE, SAMPLE_SHARE = 0.1, 0.75, 0.2


class SecondOpinion:
    """Making one puts the controls to the judge. If it fails them, ask it nothing more."""

    def __init__(
        self,
        judge: JudgeSource,
        images: Images,
        evidence: Evidence,
        settings: Settings,
        check: JudgeCheck | None = None,
    ) -> None:
        """A judge that comes with its `check` gets no controls."""
        self.panel = Panel(judge, images)
        self._images, self._evidence, self._settings = images, evidence, settings
        self._judge = judge
        self._heeded = list(evidence.heeded_kinds(judge.name, judge.trust))
        self.check = check or self._check()
        self._trust = earned(judge.trust, self.check)

    def _check(self) -> JudgeCheck:
        controls = min(int(CONTROL_SHARE * self._settings.most_questions), MOST_CONTROLS)
        with self.panel.spending("Trying the judge", controls):
            return check_judge(self._claims(), self._images, self.panel)

    def leave_row_budget(self) -> None:
        """Spend only the judge's own budget from now on."""
        if self._settings.row_budget:
            self._settings = replace(self._settings, row_budget=None)

    @contextmanager
    def confirming(self) -> Iterator[None]:
        budget = int(PATTERN_SHARE * self._settings.judge_budget)
        with self.panel.spending("Confirming patterns", budget):
            yield
        self.take_in()

    def take_in(self) -> None:
        """A judge that is also the detector has been heard already."""
        if self._settings.judge_detects:
            return
        whole = self.panel.table([]).filter(pl.col("purpose") != CLOSE_UP)
        answers = whole.unique(SAME_QUESTION, keep="first", maintain_order=True)
        seen = answers.with_columns(measure=pl.lit(SHOWN), value="probability")
        self._evidence.add(JudgeSource.name, seen, self._trust)

    def preview(self, evidence: Evidence) -> None:
        """Add every answer so far to a copy of the evidence, even in the midst of a step."""
        if not self._settings.judge_detects:
            seen = self.panel.heard().with_columns(measure=pl.lit(SHOWN))
            evidence.add(JudgeSource.name, seen, self._trust)

    def ask_at_random(self) -> None:
        share = int(SAMPLE_SHARE * self._settings.judge_budget)
        with self.panel.spending("Checking a random sample", min(share, self._left)):
            ask_at_random(self._claims(), self.panel, self._settings.seed)
        self.take_in()

    def ask_about_open_claims(self, *earlier: pl.DataFrame) -> None:
        """A `row_budget` is spent to the end, even once the open claims have run out.

        `earlier` are answers to another panel, which the evidence already holds.
        """
        further, claims = self._settings.row_budget, self._claims()
        if further == 0 or self._settings.judge_detects:
            return
        asked = pl.concat([self.panel.table([]), *earlier])
        fresh = claims.join(asked, on=SAME_QUESTION, how="anti", maintain_order="left")
        ranked = open_claims(self._evidence, fresh, self.panel.kinds, settled_too=True)
        if further == "all":  # any judge but the profile's own could overturn any verdict
            count = len(ranked) if not self._trust.fitted else (~ranked["settled"]).sum()
        else:
            count = min(int((~ranked["settled"]).sum()) + (further or 0), self._left)
        queries = [Query.about(claim) for claim in ranked.head(int(count)).iter_rows(named=True)]
        with self.panel.spending("Checking open claims", len(queries)):
            self.panel.ask(queries, OPEN)
        self.take_in()

    @property
    def _left(self) -> int:
        return max(self._settings.most_questions - self.panel.asked, 0)

    def _claims(self) -> pl.DataFrame:
        places = self._images.table.select("image_key", "position")
        claims = self._evidence.claims().join(places, on="image_key", maintain_order="left")
        said = claims.select("concept", "kind").unique().filter(pl.col("kind").is_in(self._heeded))
        seen = pl.Series([self._judge.sees(*one) for one in said.iter_rows()], dtype=pl.Boolean)
        return claims.join(said.filter(seen), on=said.columns, how="semi", maintain_order="left")
