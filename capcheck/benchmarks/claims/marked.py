"""Captions whose false words were marked. These reach past the classes that object labels know."""

from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, ValidationError

from capcheck.auditor.model_roles import Models
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.claims.figures import MARKED, auroc_of
from capcheck.benchmarks.measures import audit_pairs, share
from capcheck.core.errors import CapcheckError
from capcheck.core.files import read_text

COLUMNS = [
    "Claims",
    "In false words",
    "AUROC",
    "Marked, and in false words",
    "Errors marked",
    "Right captions flagged",
]


class Words(BaseModel):
    start: int
    end: int


class MarkedCaption(BaseModel):
    image: str
    caption: str
    false_spans: list[Words]
    corrected: str | None = None


def read_marked(path: Path) -> list[MarkedCaption]:
    rows = []
    for number, line in enumerate(read_text(path, "marked captions").split("\n"), 1):
        try:
            rows += [MarkedCaption.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise CapcheckError(
                f"{path}, line {number}: expected image, caption, and false_spans with a start "
                "and an end."
            ) from error
    return [row.model_copy(update={"image": str(path.parent / row.image)}) for row in rows]


def measure_marked(rows: list[MarkedCaption], models: Models, settings: Settings) -> list[Any]:
    """The corrected captions, where there are any, get an audit of their own."""

    def audited(pairs: list[tuple[str, str]]) -> dict[str, pl.DataFrame]:
        read = ((Path(image).read_bytes(), caption, None) for image, caption in pairs)
        return audit_pairs(read, models, settings).tables

    tables = audited([(row.image, row.caption) for row in rows])
    spans = [(at, one.start, one.end) for at, row in enumerate(rows) for one in row.false_spans]
    errors = pl.DataFrame(spans, {"row": pl.UInt32, "low": int, "high": int}, orient="row")
    inside = (
        tables["claims"]
        .join(errors.with_row_index("error"), on="row")
        .filter(pl.col("low") < pl.col("end"), pl.col("end") <= pl.col("high"))
    )
    claims = (
        tables["claims"]
        .with_columns(true=~pl.col("claim_id").is_in(inside["claim_id"].implode()))
        .drop_nulls("p_false")
        .unique(["row", "concept", "kind"], keep="first", maintain_order=True)
    )
    caught = set(inside.filter(MARKED)["error"])
    right = tables["samples"].filter(pl.Series([not row.false_spans for row in rows]))
    if corrected := [(row.image, row.corrected) for row in rows if row.corrected]:
        right = audited(corrected)["samples"]
    return [
        len(claims),
        int((~claims["true"]).sum()),
        auroc_of(claims, -pl.col("p_false")),
        share((~claims.filter(MARKED)["true"]).to_list()),
        share([number in caught for number in range(len(spans))]),
        share((right["status"] == "flagged").to_list()),
    ]
