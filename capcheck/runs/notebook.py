"""How results show in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from pathlib import Path

import jinja2
import polars as pl

from capcheck.core.findings import Interval
from capcheck.core.text import printable
from capcheck.runs.record import RunRecord

ROWS_SHOWN = 5


def card(
    title: str,
    facts: Mapping[str, str | None],
    columns: Sequence[str],
    rows: Sequence[Sequence[str | None]],
    caption: Sequence[tuple[str, bool]] = (),
) -> str:
    """`caption` comes in pieces, each with whether to mark it. An empty fact is left out."""
    return _template().render(title=title, facts=facts, columns=columns, rows=rows, caption=caption)


def run_card(record: RunRecord, flagged: Iterable[pl.DataFrame], report: Path) -> str:
    def worst_of(rows: pl.DataFrame) -> pl.DataFrame:
        ordered = rows.sort("p_false", descending=True, nulls_last=True, maintain_order=True)
        return ordered.head(ROWS_SHOWN)

    counts = record.counts
    worst = reduce(lambda a, b: worst_of(pl.concat([a, b])), map(worst_of, flagged))
    confirmed = [one.summary or one.id for one in record.patterns if one.status == "confirmed"]
    return card(
        f"{counts.rows:,} rows: {counts.passed:,} passed, {counts.flagged:,} flagged, "
        f"{counts.unscored:,} unscored",
        {
            "Incomplete": None if record.complete else "The audit did not read all of its data.",
            "False claims": _about(record.false_claim_share),
            "Captions with a false claim": _about(record.false_share),
            "Confirmed patterns": "\n".join(confirmed),
            "Notes": "\n".join(note.text for note in record.notes),
            "Report": str(report),
        },
        ("Flagged row", "Caption", "Reason"),
        worst.select("id", "caption", "reason").rows(),
    )


def share(value: float | None) -> str | None:
    return None if value is None else f"{value:.0%}"


def _about(interval: Interval | None) -> str | None:
    if interval is None:
        return None
    return f"{interval.estimate:.0%} (plausibly {interval.low:.0%} to {interval.high:.0%})"


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value or ""),
    )
    return templates.get_template("card.html.j2")
