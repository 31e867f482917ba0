"""Two runs side by side, as a page."""

from capcheck.claims.defects.names import NAMES
from capcheck.decisions.compare.comparison import Comparison
from capcheck.reports.changed_rows import WORDS, first_of_each, tally
from capcheck.reports.groups import ranking_table
from capcheck.reports.html import dataset_name
from capcheck.reports.page import render
from capcheck.reports.pictures import Album
from capcheck.reports.rows import Rows
from capcheck.reports.thumbnails import load_thumbnails
from capcheck.runs.folder import Run

EXAMPLES = 4
CHANGED_ROWS = 12
MOST_DISAGREEMENTS = 60


def comparison_page(
    comparison: Comparison, run_a: Run, run_b: Run, *more: Run, images: bool = True
) -> str:
    runs = (run_a, run_b, *more) if images else ()
    album = Album({key: webp for run in runs for key, webp in load_thumbnails(run).items()})
    rows_a, rows_b = Rows(run_a), Rows(run_b)
    changes = []
    for change in comparison.patterns:
        rows, pattern = (rows_b, change.b) if change.b else (rows_a, change.a)
        assert pattern is not None
        examples = rows.exhibits(pattern, pattern.examples[:EXAMPLES], album)
        changes.append((change, pattern, examples))
    disagreements = comparison.judges.disagreements if comparison.judges else []
    return render(
        "comparison.html.j2",
        comparison=comparison,
        runs=[(letter, run, dataset_name(run)) for letter, run in (("A", run_a), ("B", run_b))],
        changes=changes,
        ranking=comparison.ranking and ranking_table(comparison.ranking),
        change_words=WORDS,
        changed_rows=[
            (
                rows,
                tally(rows),
                [(row, album.take(row.image_key)) for row in first_of_each(rows, CHANGED_ROWS)],
            )
            for rows in comparison.changed
        ],
        defect_names=NAMES,
        disagreements=[
            (case, album.take(case.image_key)) for case in disagreements[:MOST_DISAGREEMENTS]
        ],
    )
