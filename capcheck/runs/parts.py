"""Reading a run of any size in memory that does not grow with it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from capcheck.core.errors import CapcheckError
from capcheck.runs.folder import Run
from capcheck.runs.spill import compact


class Part(NamedTuple):
    """Some rows that follow each other, with all of their claims."""

    samples: pl.DataFrame
    claims: pl.DataFrame


def parts(run: Run, samples: Sequence[str] = (), claims: Sequence[str] = ()) -> Iterator[Part]:
    """The run in order, in one part at least. Naming the columns to read saves time."""
    later = run.slices("claims", *dict.fromkeys(["sample_id", *claims]) if claims else ())
    waiting = next(later)
    # Long captions make many claims, so their parts have fewer rows.
    step = max(len(waiting), 1) * run.size("samples") // max(run.size("claims"), 1)
    for table in run.slices("samples", *dict.fromkeys(["id", *samples]) if samples else ()):
        if len(table) == run.size("samples") and len(waiting) == run.size("claims"):
            yield Part(table, waiting)
            return
        for rows in table.iter_slices(max(step, 1)):
            own, ids = [], rows["id"].implode()
            while not (is_own := waiting["sample_id"].is_in(ids)).not_().any():
                own.append(waiting)
                if (waiting := next(later, waiting.clear())).is_empty():
                    break
            end = is_own.not_().arg_max() or 0
            yield Part(rows, pl.concat([*own, waiting[:end]], rechunk=True))
            waiting = waiting[end:]
    if len(waiting):
        raise CapcheckError(
            f"The claims of {run.path} are not in the order of its rows. Run the audit again to "
            "rebuild them."
        )


def select(run: Run, table: str, where: pl.Expr, *columns: str | pl.Expr) -> pl.DataFrame:
    """For a condition that few rows meet."""
    return pl.concat(map(compact, run.slices(table, *columns, where=where)), rechunk=True)


def random_answers(run: Run) -> pl.DataFrame:
    """The judge's answers on its random sample. Those on single claims can be millions."""
    return select(run, "answers", pl.col("purpose") == "sample")


def count_rows(run: Run, table: str, where: pl.Expr) -> int:
    return sum(found.item() for found in run.slices(table, pl.len(), where=where))


def tally(columns: Iterable[pl.Series]) -> dict[Any, int]:
    """How often each value occurs, the commonest first."""
    counts: Counter[Any] = Counter()
    for column in columns:
        counts.update(dict(column.alias("value").value_counts().rows()))
    return commonest_first(counts)


def commonest_first(counts: Counter[Any]) -> dict[Any, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def count_defects(run: Run) -> dict[str, int]:
    """How many rows have each defect that occurs, the commonest first."""
    lists = run.slices("samples", "defects", where=pl.col("defects").list.len() > 0)
    return tally(table["defects"].explode() for table in lists)


def has_defect_lists(run: Run) -> bool:
    """The first release did not look for defects."""
    return any(table.item() for table in run.slices("samples", pl.col("defects").count()))
