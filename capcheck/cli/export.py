"""`capcheck export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from capcheck.cli.hosting import hosted_options
from capcheck.cli.options import FILE

if TYPE_CHECKING:
    from capcheck.decisions.export.summary import Export


@click.command("export")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("-o", "--out", type=click.Path(path_type=Path), help="A new or empty folder.")
@click.option(
    "--drop",
    type=click.Choice(["flagged", "patterns"]),
    default="flagged",
    show_default=True,
    help="Drop every flagged row, or only the rows of confirmed patterns.",
)
@click.option(
    "--pattern",
    "patterns",
    multiple=True,
    metavar="ID",
    help="Drop only this pattern's rows, or with --repair cut only its false claims. Repeatable.",
)
@click.option("--repair", is_flag=True, help="Cut the false words and keep the row, if possible.")
@click.option(
    "--cut-above",
    type=float,
    metavar="P",
    help="Repair, cutting each claim that is this likely to be false. [default: the profile's]",
)
@click.option(
    "--keep-tags", type=int, default=0, metavar="N", help="Repair, but never cut the first N tags."
)
@click.option(
    "--never-drop", is_flag=True, help="Repair, and keep the rows that no repair can save."
)
@click.option("--best", is_flag=True, help="Keep only each image's best caption.")
@click.option(
    "--rewrite",
    metavar="SPEC",
    help="Repair, and use this chat model's rewrite of a flagged caption where it beats the cut.",
)
@click.option("--lists", is_flag=True, help="Write keep.jsonl and drop.jsonl in place of a copy.")
@click.option(
    "--texts-only", is_flag=True, help="Repair, and write only the caption files that change."
)
@click.option("--review", type=FILE, help="Decisions downloaded from the run's report.")
@click.option("--dry-run", is_flag=True, help="Preview the loss, and write nothing.")
@hosted_options
def command(run: Path, out: Path | None, **options: Any) -> None:
    """Write a clean copy of an audited dataset, in its own layout.

    Unscored and unaudited rows are left out. The source is never changed.
    """
    from capcheck.core.text import printable_line
    from capcheck.exporting import export

    result = export(run, out, **options)
    lines = [f"{result.kept:>9,} kept unchanged"]
    if options["repair"] or result.cut_above or result.repaired:
        lines.append(f"{result.repaired:>9,} repaired")
    lines.append(f"{result.dropped:>9,} dropped")
    lines += [f"{'':>10}{rows:,} {reason}" for reason, rows in result.dropped_by_reason.items()]
    if result.unaudited:
        lines.append(f"{result.unaudited:>9,} unaudited, and left out")
    if model := result.rewriter:
        cost = "" if model.cost is None else f", at a cost of {model.cost:.4g}"
        lines += ["", f"Rewrites by {model.spec}{cost}:"]
        lines += [f"{rows:>9,} {outcome}" for outcome, rows in result.rewrites.items()]
    if options["dry_run"]:
        for before, after in result.examples:
            lines += ["", f"  - {' '.join(before.split())}", f"  + {' '.join(after.split())}"]
    if result.trades:
        lines += ["", *_trades(result)]
    closing = (
        f"Wrote {result.out}. Manifest: {result.manifest}" if result.out else "Nothing was written."
    )
    click.echo("\n".join(map(printable_line, [*lines, "", *result.notes, closing])))


def _trades(result: "Export") -> list[str]:
    titles = "False claims left", "True claims kept", "Words kept", "Rows dropped"
    lines = ["Expected, going by the probabilities:", "  ".join(["  --cut-above", *titles])]
    for trade in result.trades:
        cut, *shares = trade.model_dump().values()
        cells = (f"{share:{len(title)}.0%}" for share, title in zip(shares, titles, strict=True))
        lines.append("  ".join([f"{cut:13g}", *cells]) + "  <- chosen" * (cut == result.cut_above))
    return lines
