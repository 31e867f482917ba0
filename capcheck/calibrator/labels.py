"""Labels: lists of what each image shows, from a dataset's own columns or from a file."""

import ast
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path, PurePosixPath

import polars as pl

from capcheck.claims.lexicon import singular
from capcheck.claims.parsing import parse_caption
from capcheck.claims.radiology.reports import parse_report
from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text
from capcheck.core.types import Claim, Sample
from capcheck.datasets import Dataset
from capcheck.datasets.columns import Columns
from capcheck.datasets.labelling import as_text
from capcheck.datasets.names import listed

Cells = dict[str, str | None]
Labels = list[tuple[str, list[str]]]
"""Each column that says anything of an image, with what it lists."""

_NOTHING = frozenset({"", "none", "no finding", "no findings", "normal"})
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_UNSURE = frozenset({"-1", "-1.0"})


def _labels_in(column: str, cell: str | None) -> list[str] | None:
    """What a cell lists, or None if it does not say. A yes or a no is about the column's name."""
    if cell is None or cell in _UNSURE:
        return None
    if (flag := _FLAGS.get(cell.lower())) is not None:
        return [column] * flag
    values: Sequence[object] = re.split(r"[|;,]", cell)
    if cell.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError):
            values = ast.literal_eval(cell)
    names = (" ".join(str(value).replace("_", " ").split()) for value in values)
    return [name for name in names if name.lower() not in _NOTHING]


@cache
def claim_of(label: str, reports: bool) -> Claim:
    """The claim that a caption makes in these words, so that "CT" labels "a CT scan"."""
    parsed = parse_report(label, set()) if reports else parse_caption(f"There is {label}.")
    for claim in parsed.claims:
        if claim.subject is None and len(claim.text) == len(label):
            return claim
    first, space, last = label.lower().rpartition(" ")
    return Claim(label, 0, len(label), first + space + singular(last))


class _Labels:
    def __init__(self, columns: Sequence[str], rows: Iterable[Cells]) -> None:
        self.columns = columns
        self._lists = {
            name for row in rows for name in columns if len(_labels_in(name, row[name]) or ()) > 1
        }

    def _in(self, rows: Iterable[Cells]) -> Labels:
        """In a column of lists, an empty cell is an empty list."""
        found = (
            (name, _labels_in(name, row[name] or ("" if name in self._lists else None)))
            for row in rows
            for name in self.columns
        )
        return [(name, labels) for name, labels in found if labels is not None]


class LabelColumns(_Labels):
    """The dataset must have been opened with these as its `group_by`."""

    def __init__(self, dataset: Dataset, columns: Sequence[str]) -> None:
        samples = dataset.samples() if columns else ()
        super().__init__(columns, (self._cells(one, columns) for one in samples))

    def of(self, sample: Sample) -> Labels:
        return self._in([self._cells(sample, self.columns)])

    @staticmethod
    def _cells(sample: Sample, columns: Sequence[str]) -> Cells:
        return dict.fromkeys(columns) | dict(sample.groups)


class LabelFile(_Labels):
    """A table with a row for each image, which it names by any end of its path."""

    def __init__(self, path: str | os.PathLike[str], wanted: Sequence[str]) -> None:
        self.path = path
        records = _read_table(Path(path)).to_dicts()
        columns = Columns(str(path), records)
        if not (images := columns.image_candidates()):
            raise CapcheckError(
                f"{path} has no column that names images. Its columns are: {columns.names()}."
            )
        names = list(wanted) or [key for key in columns.keys if key != images[0]]
        if not set(names) <= set(columns.keys) or (len(names) != 1 and not wanted):
            raise CapcheckError(
                f"Say which columns of {path} hold the labels, with --label-column. Its columns "
                f"are: {listed(columns.keys, 30)}."
            )
        self._rows: dict[str, list[tuple[tuple[str, ...], Cells]]] = defaultdict(list)
        for record in records:
            parts, cells = _parts(str(record[images[0]])), {n: as_text(record[n]) for n in names}
            self._rows[parts[0]].append((parts, cells))
        super().__init__(names, (cells for rows in self._rows.values() for _, cells in rows))

    def of(self, sample: Sample) -> Labels:
        """From the rows that share most of the image's path. There are none if two paths tie."""
        parts = _parts(sample.image)
        rows = self._rows.get(parts[0], [])
        shared = [sum(takewhile(bool, map(eq, parts, other))) for other, _ in rows]
        most = max(shared, default=0)
        best = [row for row, count in zip(rows, shared, strict=True) if count == most]
        return self._in(cells for _, cells in best) if len(dict(best)) == 1 else []


def _parts(image: str) -> tuple[str, ...]:
    """The file's name first. A member of an archive follows a `#`."""
    return PurePosixPath(re.sub(r"[\\#]", "/", image)).parts[::-1] or ("",)


def _read_table(path: Path) -> pl.DataFrame:
    try:
        if path.suffix.lower() == ".parquet":
            return pl.read_parquet(path, glob=False)
        text = read_text(path, "labels").lstrip()
        if text.startswith(("{", "[")):
            read = pl.read_ndjson if text.startswith("{") else pl.read_json
            return read(io.StringIO(text), infer_schema_length=None)
        separator = max(",\t;", key=text.partition("\n")[0].count)
        return pl.read_csv(io.StringIO(text), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise CapcheckError(
            f"Cannot read the labels {path} ({str(error).splitlines()[0]}). Give CSV, parquet or "
            'lines such as {"image": "a.jpg", "labels": ["dog"]}.'
        ) from error
