"""`capcheck bench fit`."""

from pathlib import Path
from typing import Any

import click

from capcheck.cli.bench.labelled import fit_photos_option, labelled_options


@click.command("fit")
@click.argument("data", nargs=-1, required=True)
@labelled_options
@fit_photos_option
@click.option(
    "--errors-only", is_flag=True, help="Keep the shipped weights, and measure the judge's errors."
)
@click.option("--finder-only", is_flag=True, help="Keep all else, and fit the finder.")
def command(
    data: tuple[str, ...],
    out: Path,
    labels: Path,
    synonyms: Path | None,
    images: str | None,
    size: int,
    fit_photos: int,
    errors_only: bool,
    finder_only: bool,
    **options: Any,
) -> None:
    """Fit the probabilities to labelled captions, and write OUT/profile.json.

    Each DATA is one captioner's. One with several captions for an image is taken to be people's.
    """
    from capcheck.auditor.model_roles import load_models
    from capcheck.auditor.settings import Settings
    from capcheck.benchmarks.claims.errors import with_measured_errors
    from capcheck.benchmarks.claims.fitting import observe_all
    from capcheck.benchmarks.claims.rows import read_rows
    from capcheck.benchmarks.labels import read_labels
    from capcheck.core.text import printable_line
    from capcheck.datasets import ReadOptions
    from capcheck.models.cache import Cache
    from capcheck.profiles.profile import write_profile

    settings, truth = Settings(summarizer="template", **options), read_labels(labels, synonyms)
    reading = ReadOptions(images=images)
    datasets = {path: read_rows(path, reading, truth, size, settings) for path in data}
    with Cache() as cache:
        models = load_models(settings, cache)
        if not (errors_only or finder_only):
            fitted = observe_all(datasets, truth, models, settings, fit_photos).fit()
            models = models.under(fitted, settings)
        profile = with_measured_errors(datasets, truth, models, settings, finder_only)
    write_profile(out / "profile.json", profile)
    click.echo(printable_line(f"Wrote {out / 'profile.json'}. Use it with --profile."))
