"""Two runs side by side, on the terminal."""

from capcheck.core.findings import Interval, Pattern
from capcheck.core.text import printable_line
from capcheck.decisions.changes import PatternChange
from capcheck.decisions.compare.comparison import Comparison, ShareChange
from capcheck.decisions.compare.judge_agreement import JudgeAgreement
from capcheck.reports.changed_rows import changes_table
from capcheck.reports.groups import ranking_table
from capcheck.reports.tables import Table, print_tables

DISAGREEMENTS_SHOWN = 10
CHANGES_SHOWN = 3


def print_comparison(comparison: Comparison) -> None:
    if comparison.ranking:
        print_tables([ranking_table(comparison.ranking)])
    print(printable_line(f"A: {comparison.run_a}"))
    print(printable_line(f"B: {comparison.run_b}"), end="\n\n")
    print_tables([_shares("Shares", "Share", comparison.shares)])
    if comparison.defects:
        print_tables([_shares("Broken captions", "Defect", comparison.defects)])
    if comparison.patterns:
        print_tables([_patterns(comparison.patterns)])
    else:
        print("Neither run has a confirmed or suspected pattern.\n")
    print_tables(changes_table(rows, CHANGES_SHOWN) for rows in comparison.changed if rows.counts)
    if comparison.judges:
        print_tables(_judges(comparison.judges))
    for note in comparison.notes:
        print(printable_line(note))


def _shares(title: str, heading: str, changes: list[ShareChange]) -> Table:
    rows = [[one.name, _share(one.a), _share(one.b), one.change] for one in changes]
    return Table(title, [heading, "A", "B", "B is"], rows)


def _patterns(changes: list[PatternChange]) -> Table:
    rows = [
        [c.change, c.claim, c.trigger, _extent(c.a, c.share_a), _extent(c.b, c.share_b)]
        for c in changes
    ]
    details = "\n".join(f"{c.claim}: {c.detail}" for c in changes if c.detail)
    return Table("Patterns", ["In B", "Claim", "Trigger", "A", "B"], rows, details)


def _extent(pattern: Pattern | None, share: Interval | None) -> str | None:
    if pattern is None or share is None:
        return None
    false = f", {pattern.false_rate.estimate:.0%} false" if pattern.false_rate else ""
    return f"{pattern.status}: {pattern.rows:,} rows ({share.estimate:.1%}){false}"


def _judges(judges: JudgeAgreement) -> list[Table]:
    rows: list[list[object]] = [
        ["Random claims that both answered", judges.claims],
        ["Agreement", _share(judges.agreement)],
        ["Cohen's kappa", judges.kappa],
    ]
    if judges.reviewed:
        rows += [
            ["Reviewed claims that both answered", judges.reviewed],
            ["Accuracy of A", _share(judges.accuracy_a)],
            ["Accuracy of B", _share(judges.accuracy_b)],
        ]
    tables = [Table(f"Judges: A {judges.judge_a}, B {judges.judge_b}", ["Measure", "Value"], rows)]
    if judges.disagreements:
        shown = judges.disagreements[:DISAGREEMENTS_SHOWN]
        tables.append(
            Table(
                "Disagreements: the probability that the image shows it",
                ["Sample", "Claim", "A", "B", "Review"],
                [
                    [d.sample_id, d.concept, d.probability_a, d.probability_b, d.shown]
                    for d in shown
                ],
                f"{len(shown)} of {len(judges.disagreements):,}. --html FILE shows the pictures.",
            )
        )
    return tables


def _share(share: Interval | None) -> str:
    if share is None:
        return "not measured"
    return f"{share.estimate:.1%} ({share.low:.1%} to {share.high:.1%})"
