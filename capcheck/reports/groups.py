"""A run's groups and a ranking of captions, as the terminal and the pages show them."""

from collections import defaultdict
from dataclasses import dataclass

from capcheck.core.findings import Interval
from capcheck.core.groups import CAPTION_COLUMN, Difference, Group, Ranking
from capcheck.reports.tables import Table
from capcheck.reports.words import count, pattern_name, percent, percent_range
from capcheck.runs.record import RunRecord

FAULTS_NAMED = 3


@dataclass(frozen=True)
class Line:
    group: Group
    faults: str


@dataclass(frozen=True)
class Grouping:
    """The worst groups of one column."""

    title: str
    lines: list[Line]
    note: str

    @property
    def scale(self) -> float:
        """The share at the end of a chart's axis: the next tenth above every interval."""
        shares = (line.group.false_claim_share for line in self.lines)
        return min(int(max((share.high for share in shares if share), default=0) * 10) + 1, 10) / 10

    def table(self) -> Table:
        columns = ["", "Rows", "Flagged", "Unscored", "False claims", "Defects and patterns"]
        rows = [
            [
                group.name,
                group.rows,
                None if group.flagged_share is None else percent(group.flagged_share),
                group.unscored,
                (share := group.false_claim_share)
                and f"{percent(share.estimate)} ({percent_range(share)})",
                line.faults,
            ]
            for line in self.lines
            for group in [line.group]
        ]
        return Table(self.title, columns, rows, self.note)


def groupings(record: RunRecord, most: int) -> list[Grouping]:
    by_column: dict[str, list[Group]] = defaultdict(list)
    for group in record.groups:
        by_column[group.column].append(group)
    found = []
    for column, groups in by_column.items():
        rest = groups[most:]
        note = (
            f"And {count(len(rest), 'more value')}, with {count(sum(g.rows for g in rest), 'row')} "
            f"of which {sum(g.flagged for g in rest):,} are flagged. audit.json lists them all."
        )
        lines = [Line(g, _faults(g, record)) for g in groups[:most]]
        what = "caption column" if column == CAPTION_COLUMN else column
        found.append(Grouping(f"By {what}, the worst first", lines, note if rest else ""))
    return found


def _faults(group: Group, record: RunRecord) -> str:
    """The commonest, with those that are only suspected last."""
    faults = [(False, -rows, f"{name} ({rows:,})") for name, rows in group.defects.items()]
    for pattern in record.patterns:
        if rows := group.patterns.get(pattern.id):
            homes = [(home.column, home.value) for home in pattern.belongs_to]
            suspected = pattern.status == "suspected"
            facts = [f"{rows:,}", *["suspected"] * suspected]
            facts += ["belongs here"] * ((group.column, group.value) in homes)
            faults.append((suspected, -rows, f"{pattern_name(pattern)} ({', '.join(facts)})"))
    named = [text for *_, text in sorted(faults)[:FAULTS_NAMED]]
    more = len(faults) - FAULTS_NAMED
    return ", ".join(named) + (f" and {more} more" if more > 0 else "")


def ranking_table(ranking: Ranking) -> Table:
    first = ranking.standings[0].name
    against = {one.b: one for one in ranking.differences if one.a == first}
    rows: list[list[object]] = []
    for standing in ranking.standings:
        share, other = standing.false_claim_share, against.get(standing.name)
        rows.append(
            [
                standing.name,
                standing.images,
                None if share is None else f"{share:.1%}",
                other and _difference(other.false_claim_share, 100),
                f"{standing.true_claims:.1f}",
                other and _difference(other.true_claims, 1),
                other and f"{other.shared_images:,}" + ", not paired" * (not other.paired),
            ]
        )
    columns = ["", "Images", "False claims", "Points over the first", "True claims a caption"]
    columns += ["Over the first", "Shared images"]
    note = "Differences are on the images that two share, with 95% intervals."
    if not all(one.paired for one in against.values()):
        note += " Those that are not paired may come from the images."
    verdict = _verdict(ranking, list(against.values()))
    return Table("Captions, the most accurate first", columns, rows, f"{verdict} {note}")


def _difference(interval: Interval | None, scale: int) -> str | None:
    if interval is None:
        return None
    low, estimate, high = (f"{scale * end:+.1f}" for _, end in interval)
    return f"{estimate} ({low} to {high})"


def _verdict(ranking: Ranking, against: list[Difference]) -> str:
    first = ranking.standings[0].name
    if ranking.winner is not None:
        return f"{first} is the most accurate, and no other is shown to give more true detail."
    close = [
        one.b for one in against if not (one.false_claim_share and one.false_claim_share.low > 0)
    ]
    richer = [one.b for one in against if one.true_claims and one.true_claims.low > 0]
    facts = [f"is not shown to be more accurate than {', '.join(close)}"] * bool(close)
    facts += [f"gives less true detail than {', '.join(richer)}"] * bool(richer)
    return f"None wins: {first} {', and '.join(facts)}."
