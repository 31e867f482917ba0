"""Rows that changed between runs, in words."""

from capcheck.decisions.compare.changed_rows import ChangedRow, ChangedRows, Side
from capcheck.reports.tables import Table
from capcheck.reports.words import count, shorten

WORDS = {
    "worse": "newly flagged",
    "unscored": "no longer checked",
    "scored": "newly checked",
    "fixed": "fixed",
    "reworded": "reworded, with the same status",
}
REASON_LENGTH = 60


def tally(changed: ChangedRows) -> str:
    counts = ", ".join(f"{rows:,} {WORDS[change]}" for change, rows in changed.counts.items())
    return f"Of {count(changed.matched, 'row')} with the same image: {counts or 'none changed'}."


def first_of_each(changed: ChangedRows, most: int) -> list[ChangedRow]:
    kinds = ([row for row in changed.rows if row.change == change] for change in changed.counts)
    return [row for rows in kinds for row in rows[:most]]


def changes_table(changed: ChangedRows, most: int) -> Table:
    def outcome(side: Side) -> str:
        return shorten(" ".join((side.reason or side.status).split()), REASON_LENGTH)

    rows = [
        [row.after.id, row.change, outcome(row.before), outcome(row.after)]
        for row in first_of_each(changed, most)
    ]
    title = f"Rows that changed from {changed.before} to {changed.after}"
    note = f"{tally(changed)} --html FILE shows more, with their captions."
    return Table(title, ["Row", "Change", "Before", "After"], rows, note)
