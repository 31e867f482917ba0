"""Which rows the page shows. The audit stores their pictures, so the choice must not vary."""

from dataclasses import dataclass
from itertools import chain

import polars as pl

from capcheck.core.findings import Pattern
from capcheck.runs.folder import Run
from capcheck.runs.groups import memberships
from capcheck.runs.parts import random_answers, select, tally
from capcheck.runs.review import among
from capcheck.runs.spill import compact

# With pictures that are large enough to judge, this many rows fill about half of the page's 15 MB.
MOST_ROWS = 1_000
MOST_POINTS = 2_000
# Each kind of row gets its share before any kind gets more.
GALLERY_ROWS = 300
PATTERN_ROWS = 150
LOWEST_ROWS = 100
FLAGGED_ROWS = 100
GROUP_ROWS = 100
MOST_GROUPS = 25
DEFECT_ROWS = 50
JUDGED_ROWS = 30
PARTLY_CHECKED_ROWS = 20
PASSED_ROWS = 100
UNSCORED_ROWS = 50
# Examples, counter-examples and unaffected rows, by the pattern's status.
GALLERY_SIZES = {"confirmed": (8, 4, 4), "suspected": (4, 2, 0), "dismissed": (2, 2, 0)}

CAUSE = pl.col("reason").fill_null("no reason recorded").str.split(": ").list.first()
PARTLY_CHECKED = (pl.col("unchecked").list.len() > 0) & (pl.col("status") != "unscored")


@dataclass(frozen=True)
class Gallery:
    """Sample ids."""

    examples: list[str]
    counter_examples: list[str]
    unaffected: list[str]
    look_alikes: list[str]


def gallery(pattern: Pattern) -> Gallery:
    examples, counter_examples, unaffected = GALLERY_SIZES[pattern.status]
    return Gallery(
        pattern.examples[:examples],
        pattern.counter_examples[:counter_examples],
        pattern.unaffected[:unaffected],
        [key for one in pattern.triggers if one.name is None for key in one.examples],
    )


def drawn_rows(run: Run) -> pl.Series:
    """The ids of the rows that hold the random sample to review."""
    drawn = run.record.review_sample
    claimed = select(run, "claims", among("claim_id", drawn.claims), "sample_id")["sample_id"]
    return select(run, "samples", among("id", [*claimed, *drawn.samples]), "id")["id"]


def shown_rows(run: Run) -> pl.DataFrame:
    """Samples with their `position` in the dataset, the most needed first."""
    drawn, start = drawn_rows(run), 0
    # A row that is among the first of its kind in the whole run is so in any part that holds it.
    leading: list[pl.DataFrame] = []
    for table in run.slices("samples"):
        samples = pl.concat([*leading, table.with_row_index("position", start)])
        positions = _most_needed(run, samples, drawn).to_frame()
        leading = [compact(positions.join(samples, on="position", maintain_order="left"))]
        start += len(table)
    return leading[0].head(max(MOST_ROWS, len(drawn)))


def _most_needed(run: Run, samples: pl.DataFrame, drawn: pl.Series) -> pl.Series:
    """The positions of the first rows of each kind."""
    # An image's key is a hash of its bytes, so this order is both random and repeatable.
    rows = samples.drop("caption", "image").sort("image_key", "position", nulls_last=True)
    flagged, passed, unscored = (
        rows.filter(status=status) for status in ("flagged", "passed", "unscored")
    )
    judged = random_answers(run)["sample_id"]
    broken = rows.filter(pl.col("defects").list.len() > 0).explode("defects")
    groups = [
        rows.filter(pl.col("id").is_in(drawn.implode())),
        _in_galleries(run, rows).head(GALLERY_ROWS),
        _in_turn(_in_patterns(run, rows), pl.col("patterns")).head(PATTERN_ROWS),
        _in_turn(broken, pl.col("defects")).head(DEFECT_ROWS),
        _in_groups(run, rows).head(GROUP_ROWS),
        flagged.sort("score", "position", nulls_last=True).head(LOWEST_ROWS),
        _in_turn(unscored, CAUSE).head(UNSCORED_ROWS),
        rows.filter(PARTLY_CHECKED).head(PARTLY_CHECKED_ROWS),
        passed.head(PASSED_ROWS),
        flagged.head(FLAGGED_ROWS),
        rows.filter(pl.col("id").is_in(judged.implode())).head(JUDGED_ROWS),
        *(group.head(MOST_ROWS) for group in (flagged, passed, unscored)),
    ]
    return pl.concat([group["position"] for group in groups]).unique(maintain_order=True)


def ranked_causes(run: Run) -> list[tuple[str, int]]:
    """Why rows are unscored, and how many for each cause, the commonest first."""
    tables = run.slices("samples", CAUSE, where=pl.col("status") == "unscored")
    return list(tally(table.to_series() for table in tables).items())


def shown_points(run: Run) -> pl.DataFrame:
    placed = run.map.filter(pl.col("x").is_finite(), pl.col("y").is_finite())
    return placed.sort("image_key").head(MOST_POINTS)


def _in_groups(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Those of the groups on the chart that did not pass."""
    schema = {"column": pl.String, "value": pl.String}
    listed = pl.DataFrame([(one.column, one.value) for one in run.groups], schema, orient="row")
    charted = listed.filter(pl.int_range(pl.len()).over("column") < MOST_GROUPS)
    own = memberships(rows.filter(pl.col("status") != "passed")).join(
        charted, on=list(schema), how="semi", nulls_equal=True, maintain_order="left"
    )
    return _in_turn(own, pl.struct(list(schema)))


def _in_galleries(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    ids = [
        sample_id
        for shown in map(gallery, run.patterns)
        for sample_id in chain(*vars(shown).values())
    ]
    wanted = pl.DataFrame({"id": ids}, schema={"id": pl.String}).unique(maintain_order=True)
    return wanted.join(rows, on="id", maintain_order="left")


def _in_patterns(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    standing = [pattern.id for pattern in run.patterns if pattern.status != "dismissed"]
    members = rows.filter(pl.col("patterns").list.len() > 0).explode("patterns")
    return members.filter(pl.col("patterns").is_in(standing))


def _in_turn(rows: pl.DataFrame, group: pl.Expr) -> pl.DataFrame:
    """One row of each group, then another of each, so that a large group crowds out no other."""
    return rows.sort(pl.int_range(pl.len()).over(group), maintain_order=True)
