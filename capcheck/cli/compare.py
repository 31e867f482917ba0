"""`capcheck compare`."""

from pathlib import Path

import click

from capcheck.cli.gate import refuse_overwriting
from capcheck.cli.options import FILE


@click.command("compare")
@click.argument("run_a", type=click.Path(path_type=Path))
@click.argument("run_b", type=click.Path(path_type=Path))
@click.argument("more", nargs=-1, type=click.Path(path_type=Path), metavar="[RUN]...")
@click.option("--review", type=FILE, help="Decisions on either run, to score both judges against.")
@click.option(
    "--format",
    "printed",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="What to print.",
)
@click.option("--json", type=FILE, help="Also write the comparison as JSON.")
@click.option("--html", type=FILE, help="Also write a page, with pictures.")
@click.option("--no-images", is_flag=True, help="Leave every picture out of the page.")
def command(
    run_a: Path,
    run_b: Path,
    more: tuple[Path, ...],
    review: Path | None,
    printed: str,
    json: Path | None,
    html: Path | None,
    no_images: bool,
) -> None:
    """Show which patterns are new, gone, better or worse in RUN_B than in RUN_A.

    Also rank all the runs, and show the rows that changed since RUN_A.
    For two judges on the same data and seed, also show how far they agree.
    """
    from capcheck.core.files import write_atomic
    from capcheck.decisions.compare.comparison import compare
    from capcheck.reports.comparison import print_comparison
    from capcheck.runs.folder import Run

    refuse_overwriting(list(filter(None, [json, html])), runs=[run_a, run_b, *more], files=[review])
    a, b, *others = map(Run, (run_a, run_b, *more))
    comparison = compare(a, b, *others, review=review)
    as_json = comparison.model_dump_json(indent=2, ensure_ascii=True)
    if json:
        write_atomic(json, f"{as_json}\n")
    if html:
        from capcheck.reports.comparison_page import comparison_page

        write_atomic(html, comparison_page(comparison, a, b, *others, images=not no_images))
    if printed == "json":
        click.echo(as_json)
    else:
        print_comparison(comparison)
