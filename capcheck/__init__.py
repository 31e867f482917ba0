"""Audit image-caption datasets for false words and systematic errors.

The names in `__all__` are the public interface. Each is imported on first use, so that
`import capcheck` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Only a module that is imported before a fork can learn of it.
import_module("capcheck.core.forks")

if TYPE_CHECKING:
    from capcheck.api import audit, load
    from capcheck.auditor.checker import Checker
    from capcheck.calibrating import calibrate
    from capcheck.core.errors import CapcheckError
    from capcheck.core.types import Thresholds
    from capcheck.decisions.compare.comparison import compare
    from capcheck.decisions.gate.rules import gate
    from capcheck.detectors.protocols import Answer, Assessment, Detector, Judge
    from capcheck.exporting import export
    from capcheck.models.hosted import Hosted
    from capcheck.runs.folder import Run
    from capcheck.summarizers.protocols import Summarizer, Summary

__all__ = [
    "Answer", "Assessment", "CapcheckError", "Checker", "Detector", "Hosted", "Judge", "Run",
    "Summarizer", "Summary", "Thresholds", "audit", "calibrate", "compare", "export", "gate",
    "load",
]  # fmt: skip

_HOMES = {
    "api": ("audit", "load"),
    "auditor.checker": ("Checker",),
    "calibrating": ("calibrate",),
    "decisions.compare.comparison": ("compare",),
    "exporting": ("export",),
    "decisions.gate.rules": ("gate",),
    "runs.folder": ("Run",),
    "core.errors": ("CapcheckError",),
    "detectors.protocols": ("Answer", "Assessment", "Detector", "Judge"),
    "core.types": ("Thresholds",),
    "models.hosted": ("Hosted",),
    "summarizers.protocols": ("Summarizer", "Summary"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"capcheck.{module}"), name)
    raise AttributeError(f"module 'capcheck' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
