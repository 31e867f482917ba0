"""`capcheck bench retrieval`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.judging import finish, judging_options
from capcheck.cli.options import EXISTING_FILE, POSITIVE


@click.command("retrieval")
@click.argument("data", nargs=-1)
@click.option(
    "--labels",
    type=EXISTING_FILE,
    multiple=True,
    help="A published label file to analyse, in place of DATA. Repeat it for several.",
)
@click.option(
    "-k",
    "--top-k",
    type=POSITIVE,
    default=5,
    show_default=True,
    metavar="K",
    help="The results to keep for each query.",
)
@click.option(
    "--judged",
    type=POSITIVE,
    default=20,
    show_default=True,
    metavar="N",
    help="The queries in each direction whose results a judge labels.",
)
@click.option("--image-column", metavar="NAME", help="The column that holds the images.")
@click.option("--caption-column", metavar="NAME", help="The column that holds the captions.")
@judging_options("retrieval", limit="Use N queries in each direction. The pool stays whole.")
def command(
    data: tuple[str, ...],
    labels: tuple[Path, ...],
    out: Path,
    encoders: tuple[str, ...],
    judges: tuple[str, ...],
    hosted: Any,
    images: Path | None,
    image_column: str | None,
    caption_column: str | None,
    **settings: Any,
) -> None:
    """Retrieve in both directions, and have a judge label the results.

    DATA is any dataset that `capcheck audit` reads, or an SVO-Probes CSV. The default encoder
    retrieves and the default judge labels, unless others are named.
    """
    if bool(data) == bool(labels):
        raise click.UsageError("Give either DATA or --labels.")
    if labels and encoders:
        raise click.UsageError("A label file holds its results already, so it takes no --encoder.")

    from capcheck.benchmarks.retrieval.run import Protocol, run_labels, run_retrieval
    from capcheck.benchmarks.runner.asking import Models
    from capcheck.datasets import ReadOptions
    from capcheck.models.cache import Cache
    from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE

    if data:
        encoders, judges = encoders or (DEFAULT_ENCODER,), judges or (DEFAULT_JUDGE,)
    options = ReadOptions(
        images=str(images) if images else None,
        image_column=image_column,
        caption_column=caption_column,
    )
    with Cache() as cache:
        models = Models.load(encoders, [spec for spec in judges if spec != "none"], cache, hosted)
        if labels:
            finish(run_labels(labels, images, models, Protocol(**settings)), out)
        else:
            finish(run_retrieval(data, options, models, Protocol(**settings)), out)
