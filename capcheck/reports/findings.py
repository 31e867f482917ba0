"""What a reviewer decides on in a row: one finding for each thing, however often it is named."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.reports.evidence import Observation, Witness
from capcheck.reports.words import claim_name
from capcheck.runs.folder import Run
from capcheck.runs.parts import random_answers

Claim = dict[str, Any]
# A thing takes the first of these verdicts that any of its mentions has.
VERDICTS = ("unsupported", "uncertain", "supported", "unchecked")
# A run stores both as unchecked. Only an uncertain claim has a probability.
VERDICT = (
    pl.when(pl.col("verdict") == "unchecked", pl.col("p_false").is_not_null())
    .then(pl.lit("uncertain"))
    .otherwise("verdict")
    .alias("verdict")
)


@dataclass(frozen=True)
class Finding:
    name: str
    verdict: str
    mentions: list[Claim]
    """Those with this verdict. A decision on the finding is a decision on each of them."""
    evidence: list[Observation]
    patterns: list[str]
    """Ids of the confirmed and suspected patterns that it belongs to."""
    sampled: bool
    """Whether it was drawn at random for the judge."""

    @property
    def ids(self) -> list[str]:
        return [claim["claim_id"] for claim in self.mentions]

    @property
    def chance(self) -> int | None:
        return chance_of(self.mentions[0])

    @property
    def worth_a_look(self) -> bool:
        """Most claims are plainly true, and are not worth a reviewer's time."""
        if self.verdict != "supported":
            return self.verdict != "unchecked"
        disputed = any(observation.leans == "false" for observation in self.evidence)
        return disputed or self.sampled or bool(self.patterns)


def chance_of(row: dict[str, Any]) -> int | None:
    """`p_false` in whole percent. Rounded down, so that it stays on its side of a cut."""
    p = row["p_false"]
    return min(math.floor(round(100 * p, 6)), 99) if p is not None and math.isfinite(p) else None


class Finder:
    """Turns the claims of some rows into findings."""

    def __init__(self, run: Run, rows: pl.Expr, claims: pl.DataFrame) -> None:
        sampled = random_answers(run).filter(rows)
        self._sampled = set(sampled.select("sample_id", "concept").rows())
        self._standing = [pattern.id for pattern in run.patterns if pattern.status != "dismissed"]
        self._witness = Witness(run, rows, claims)

    def among(self, claims: Iterable[Claim]) -> list[Finding]:
        """For the claims of one row, each with its `VERDICT`. The likeliest false come first."""
        things: dict[tuple[str, ...], list[Claim]] = defaultdict(list)
        for claim in claims:
            things[claim["concept"], claim["kind"], claim["value"]].append(claim)
        findings = map(self._finding, things.values())
        return sorted(findings, key=lambda one: (VERDICTS.index(one.verdict), -(one.chance or 0)))

    def _finding(self, claims: list[Claim]) -> Finding:
        verdict = min((claim["verdict"] for claim in claims), key=VERDICTS.index)
        mentions = [claim for claim in claims if claim["verdict"] == verdict]
        patterns = {key for claim in mentions for key in claim["patterns"] or ()}
        return Finding(
            claim_name(claims[0]["concept"], claims[0]["kind"]),
            verdict,
            mentions,
            list(self._witness.of(mentions[0])),
            [key for key in self._standing if key in patterns],
            (mentions[0]["sample_id"], mentions[0]["concept"]) in self._sampled,
        )
