"""The page for a benchmark's results."""

from collections.abc import Iterable

from capcheck.reports.page import render
from capcheck.reports.pictures import data_uri, encode
from capcheck.reports.tables import Failure, Table


def results_page(
    title: str, notes: Iterable[str], tables: Iterable[Table], failures: Iterable[Failure] = ()
) -> str:
    return render(
        "results.html.j2",
        title=title,
        notes=list(notes),
        tables=list(tables),
        failures=[
            (failure, [data_uri(encode(image)) for image in failure.images]) for failure in failures
        ],
    )
