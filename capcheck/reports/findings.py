"""What a reviewer decides on in a row: one finding for each thing, however often it is named."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.reports.evidence import Observation, observations
from capcheck.reports.words import claim_name
from capcheck.runs.folder import Run

Claim = dict[str, Any]
# A thing takes the first of these verdicts that any of its mentions has.
VERDICTS = ("unsupported", "supported")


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
    def false(self) -> bool:
        return self.verdict == "unsupported"

    @property
    def worth_a_look(self) -> bool:
        """Most claims are plainly true, and are not worth a reviewer's time."""
        disputed = any(observation.leans == "false" for observation in self.evidence)
        return self.false or disputed or self.sampled or bool(self.patterns)


class Finder:
    """Turns the claims of some rows into findings."""

    def __init__(self, run: Run, rows: pl.Expr) -> None:
        answers = run.answers.filter(rows)
        self._asked = set(answers.select("sample_id", "concept").rows())
        self._sampled = set(answers.filter(purpose="sample").select("sample_id", "concept").rows())
        self._standing = [pattern.id for pattern in run.patterns if pattern.status != "dismissed"]
        self._calibration = run.record.calibration

    def among(self, claims: Iterable[Claim]) -> list[Finding]:
        """For the claims of one row, in their order."""
        things: dict[tuple[str, str | None], list[Claim]] = defaultdict(list)
        for claim in claims:
            if claim["verdict"] in VERDICTS:
                things[claim_name(claim["concept"], claim["kind"]), claim["value"]].append(claim)
        findings = (self._finding(name, mentions) for (name, _), mentions in things.items())
        return [finding for finding in findings if finding.worth_a_look]

    def _finding(self, name: str, claims: list[Claim]) -> Finding:
        verdict = min((claim["verdict"] for claim in claims), key=VERDICTS.index)
        mentions = [claim for claim in claims if claim["verdict"] == verdict]
        thing = mentions[0]["sample_id"], mentions[0]["concept"]
        patterns = {key for claim in mentions for key in claim["patterns"] or ()}
        return Finding(
            name,
            verdict,
            mentions,
            list(observations(mentions[0], self._calibration, thing in self._asked)),
            [key for key in self._standing if key in patterns],
            thing in self._sampled,
        )
