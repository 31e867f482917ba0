"""The commands that the page advises, so that running them gives what the page shows."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from capcheck.decisions.gate.policy import Policy
from capcheck.runs.folder import Run

PolicyLike = Policy | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Commands:
    """The page's script adds `--review` to all but the audit, once there are decisions."""

    gate: str
    export: str
    dry_run: str
    report: str
    audit_copy: str
    review: str
    """The option for the review that the page was built with, if any."""


def commands_for(run: Run, policy: PolicyLike, review: Path | None, images: bool) -> Commands:
    folder = shlex.quote(str(run.path))
    # A policy that was built in Python has no file to name.
    file = "YOUR_POLICY.toml" if isinstance(policy, Policy) else policy
    limits = "" if file is None else f" --policy {shlex.quote(os.fspath(file))}"
    # Pairs passed from Python have no files to copy.
    lists = "" if run.record.dataset.data else " --lists"
    return Commands(
        gate=f"capcheck gate {folder}{limits}",
        export=f"capcheck export {folder} -o clean{lists}",
        dry_run=f"capcheck export {folder} --repair --dry-run",
        report=f"capcheck report {folder}{limits}{'' if images else ' --no-images'}",
        review="" if review is None else f" --review {shlex.quote(str(review))}",
        audit_copy=f"capcheck audit clean -o clean-audit --gate{limits}",
    )
