"""Writing a benchmark's figures as a page and as data."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from capcheck.core.files import write_atomic
from capcheck.core.types import ModelInfo
from capcheck.reports.results import results_page
from capcheck.reports.tables import Table


def save_results(
    out: Path,
    title: str,
    notes: Sequence[str],
    tables: Sequence[Table],
    details: Mapping[str, Any],
    models: Mapping[str, ModelInfo] | None = None,
) -> None:
    document = {"format": 1, "notes": notes, "tables": list(map(asdict, tables)), **details}
    if models is not None:
        document["models"] = {role: asdict(info) for role, info in models.items()}
    write_atomic(out / "results.html", results_page(title, notes, tables))
    write_atomic(out / "results.json", json.dumps(document, indent=1) + "\n")
