"""What an export did, in counts and notes."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from capcheck.core.types import ModelInfo
from capcheck.datasets.names import NAMES_LISTED, listed
from capcheck.decisions.export.plan import Plan
from capcheck.decisions.export.rewriting import USED
from capcheck.decisions.export.row_actions import IN_A_PATTERN, Entry, RowActions
from capcheck.decisions.export.trade import Trade
from capcheck.runs.review import in_patterns

EXAMPLES = 5


class Export(BaseModel):
    """What an export did, or would do."""

    format: int = 1
    run: str
    run_created: str
    out: Path | None = None
    """None for a dry run, as is `manifest`."""
    manifest: Path | None = None
    kept: int
    """Rows copied unchanged."""
    repaired: int
    dropped: int
    unaudited: int
    """Rows outside the audit's `--limit` or `--sample`. They are left out."""
    dropped_by_reason: dict[str, int]
    examples: list[tuple[str, str]] = []
    """A few repaired captions, before and after."""
    cut_above: float | None = None
    """The probability of being false from which claims were cut."""
    trades: list[Trade] = []
    """In a dry run of a repair, what other cuts would do."""
    rewrites: dict[str, int] = {}
    """How many of a model's rewrites were "used", and how many were not, by cause."""
    rewriter: ModelInfo | None = None
    notes: list[str] = []


class Summary:
    """Counts the entries as they pass."""

    def __init__(self, plan: Plan) -> None:
        self._run, self._plan = plan.run, plan.outline
        self._counts: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._rewrites: Counter[str] = Counter()
        self._examples: list[tuple[str, str]] = []
        self._first_ids: dict[str, list[str]] = defaultdict(list)

    def add(self, actions: RowActions, entries: list[Entry]) -> None:
        """One part of the run."""
        kept, repaired, dropped = (
            [entry for entry in entries if entry.action == action]
            for action in ("kept", "repaired", "dropped")
        )
        self._counts.update(kept=len(kept), repaired=len(repaired))
        self._counts.update(Counter(f"kept {entry.status}" for entry in kept))
        self._name("dropped", [entry.id for entry in dropped])
        self._reasons.update((entry.reason or "").partition(":")[0] for entry in dropped)
        self._rewrites.update(e.rewrite.partition(":")[0] for e in entries if e.rewrite)
        examples = [(e.caption or "", e.repaired_caption) for e in entries if e.repaired_caption]
        self._examples = (self._examples + examples)[:EXAMPLES]
        if actions.never_drop:
            strict = replace(actions, never_drop=False).entries()
            spared = [
                own.id
                for own, other in zip(entries, strict, strict=True)
                if other.action == "dropped" != own.action and own.rewrite != USED
            ]
            self._name("spared", spared)
        found = actions.findings
        unchosen = [p.id for p in found.having("suspected") if p.id not in actions.patterns]
        suspected = set(found.samples.filter(in_patterns(unchosen))["id"])
        self._counts["doubtful"] += sum(entry.id in suspected for entry in kept)
        if actions.only_patterns and not actions.repair:
            members = {entry.id for entry in entries if entry.reason == IN_A_PATTERN}
            self._counts["seem true"] += len(members - actions.with_false_claims())

    def named(self, which: str) -> str:
        """The rows that were "dropped" or "spared", for a message."""
        return listed(self._first_ids[which], total=self._counts[which])

    def result(self, unaudited: int) -> Export:
        return Export(
            run=str(self._run.path.resolve()),
            run_created=self._run.record.created,
            kept=self._counts["kept"],
            repaired=self._counts["repaired"],
            dropped=self._counts["dropped"],
            unaudited=unaudited,
            dropped_by_reason=dict(self._reasons.most_common()),
            examples=self._examples,
            cut_above=self._plan.cut_above,
            rewrites=dict(self._rewrites.most_common()),
            notes=self._notes(),
        )

    def _name(self, which: str, ids: list[str]) -> None:
        self._counts[which] += len(ids)
        self._first_ids[which] = (self._first_ids[which] + ids)[:NAMES_LISTED]

    def _notes(self) -> list[str]:
        plan, counts, problems = self._plan, self._counts, self._run.record.dataset.problems
        notes = [f"Rows that could not be read are absent: {problem}" for problem in problems]
        if flagged := counts["kept flagged"]:
            notes.append(f"{flagged:,} flagged rows are kept, since {_why_kept(plan)}.")
        if unscored := counts["kept unscored"]:
            why = "a lone trigger word" + ", or --never-drop" * plan.never_drop
            notes.append(f"{unscored:,} rows are kept although nothing checked them: {why}.")
        if counts["spared"]:
            notes.append(f"Look at the rows that only --never-drop kept: {self.named('spared')}.")
        if doubtful := counts["doubtful"]:
            notes.append(
                f"{doubtful:,} kept rows are in suspected patterns. --pattern ID --repair cuts "
                "their doubtful claims."
            )
        if true := counts["seem true"]:
            notes.append(
                f"The claim seems true in {true:,} of the dropped rows. --repair keeps them."
            )
        return notes


def _why_kept(plan: RowActions) -> str:
    causes = {
        "only patterns' rows were chosen": plan.only_patterns,
        "--keep-tags covers their false tags": plan.cleaner.keep_tags,
        "--never-drop was given": plan.never_drop,
    }
    return (
        " or ".join(cause for cause, holds in causes.items() if holds) or "--cut-above is so high"
    )
