"""What a calibration found that the models can see, for the terminal and as a page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from capcheck.calibrator.seeing import BEYOND_CONTEXT, SEES
from capcheck.calibrator.truth import MIN_UNITS
from capcheck.core.findings import Interval
from capcheck.core.text import printable_line
from capcheck.profiles.profile import Profile
from capcheck.profiles.sight import Measure, Measured, Sight, Verdict
from capcheck.reports.page import render
from capcheck.reports.tables import Table, print_tables
from capcheck.reports.words import count, percent, without_secrets

MOST_IN_TERMINAL = 40
WORDS: dict[Verdict, str] = {
    "seen": "sees it",
    "too few": "not proved",
    "confounded": "context only",
    "blind": "blind",
}


@dataclass(frozen=True)
class Calibrated:
    """What `calibrate` returns. It can be given as `profile`, as its path can."""

    path: Path
    profile: Profile = field(repr=False)
    skipped: dict[str, int]
    """The rows that were left out, by cause."""
    remarks: Sequence[str] = field(repr=False)
    """On how the data was read."""

    def __fspath__(self) -> str:
        return str(self.path)

    @staticmethod
    def page_of(path: Path) -> Path:
        return path.with_suffix(".html")

    @property
    def page(self) -> Path:
        return self.page_of(self.path)

    @property
    def sight(self) -> Sight:
        assert self.profile.sight is not None
        return self.profile.sight

    @property
    def seen(self) -> list[str]:
        """The measured concepts that an audit can check."""
        concepts = self.sight.concepts.items()
        return [name for name, one in concepts if _is_checked(one)]

    @property
    def unseen(self) -> list[str]:
        return [name for name in self.sight.concepts if name not in self.seen]

    def html(self) -> str:
        return render(
            "sight.html.j2",
            result=self,
            sight=self.sight,
            concepts=self._ranked(),
            kinds=self._kinds(),
            words=WORDS,
            notes=list(self._notes()),
            headline=self._headline(),
            bars=(SEES, BEYOND_CONTEXT),
            min_units=MIN_UNITS,
            figure=_figure,
        )

    def print(self) -> None:
        ranked = self._ranked()
        commonest = list(self.sight.concepts)[:MOST_IN_TERMINAL]
        rest = len(ranked) - len(commonest)
        tables = [
            self._table(
                "Concepts",
                [row for row in ranked if row[0] in commonest],
                f"The page has {rest:,} more." * bool(rest),
            ),
            self._table("All other claims", self._kinds()),
        ]
        print_tables(table for table in tables if table.rows)
        models = self.profile.encoder.spec, self.sight.judge or "none"
        lines = [
            self._headline(),
            *(f"Note: {note}" for note in self._notes()),
            "",
            f"Page: {self.page}",
            f"Next: capcheck audit DATA -o RUN --profile {self.path} "
            + without_secrets("--encoder {} --judge {}".format(*models)),
        ]
        print("\n".join(map(printable_line, lines)))

    def _ranked(self) -> list[tuple[str, Measured]]:
        def rank(row: tuple[str, Measured]) -> tuple[bool, int, float]:
            measure = row[1].encoder
            return not _is_checked(row[1]), list(WORDS).index(measure.verdict), -measure.auroc.low

        return sorted(self.sight.concepts.items(), key=rank)

    def _kinds(self) -> list[tuple[str, Measured]]:
        rows: list[tuple[str, Measured]] = [
            (f"any other {kind}", one) for kind, one in self.sight.kinds.items()
        ]
        if self.sight.captions:
            rows.append(("a whole caption", Measured(encoder=self.sight.captions)))
        return rows

    def _table(self, title: str, rows: list[tuple[str, Measured]], note: str = "") -> Table:
        def cells(measure: Measure | None) -> list[str | None]:
            if measure is None:
                return [None, None]
            return [WORDS[measure.verdict], _figure(measure.auroc)]

        judged = self.sight.judge is not None
        lines = [
            [name, one.encoder.shown, *cells(one.encoder), _figure(one.encoder.among_alike)]
            + cells(one.judge) * judged
            for name, one in rows
        ]
        columns = ["Claim", "Examples", "Encoder", "AUROC", "Among look-alikes"]
        return Table(title, columns + ["Judge", "AUROC"] * judged, lines, note)

    def _headline(self) -> str:
        sight = self.sight
        measured = count(len(sight.concepts), "measured concept")
        held = f"by {sight.held_out_by}" if sight.held_out_by else "with their near-duplicates"
        return (
            f"The models see {len(self.seen):,} of {measured}, "
            f"on {count(sight.images, 'image')} that were held out {held} "
            f"({count(sight.units, 'group')})."
        )

    def _notes(self) -> Iterator[str]:
        sight = self.sight
        if sight.is_broad:
            yield "The encoder sees things here as a rule, so rarer ones are checked too."
        elif self.seen:
            yield "Things that were not measured stay unchecked. More pairs or labels measure more."
        else:
            yield (
                "An audit with this profile can check next to nothing. Try an `--encoder` or a "
                "`--judge` made for such images, or more pairs and labels."
            )
        if sight.judge is None and not sight.is_broad:
            yield "No judge was measured, so none will be asked."
        elif not sight.has_use_for_judge():
            yield "The judge was not shown to see anything here, so it will not be asked."
        if not sight.knows_captions:
            yield "No caption will be flagged for belonging to another image."
        yield (
            f"Probabilities assume that {percent(sight.false_share)} of claims are false before "
            "any model has looked. Set that with `--false-share`."
        )
        if self.skipped:
            causes = ", ".join(f"{cause} ({rows:,})" for cause, rows in self.skipped.items())
            yield f"Left out: {causes}."
        yield from self.remarks
        if sight.domain.reports:
            yield "capcheck audits datasets. It is not for diagnosis."


def _is_checked(one: Measured) -> bool:
    return one.is_seen_by("encoder") or one.is_seen_by("judge")


def _figure(area: Interval) -> str:
    return f"{area.estimate:.2f} [{area.low:.2f}, {area.high:.2f}]"
