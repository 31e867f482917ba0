"""The rows on the page: in the patterns' galleries, and in the browser."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.core.findings import Pattern
from capcheck.core.types import Span
from capcheck.reports.captions import Piece, excerpt, marked
from capcheck.reports.findings import Finder, Finding
from capcheck.reports.page import readable, stored_size
from capcheck.reports.pictures import Album
from capcheck.reports.selection import gallery, shown_rows
from capcheck.reports.words import shorten
from capcheck.runs.folder import Run

BROWSER_BYTES = 2_200_000
CAPTION_CHARACTERS = 4_000
LABEL_CHARACTERS = 300
MOST_FINDINGS = 30

Row = dict[str, Any]


@dataclass(frozen=True)
class Exhibit:
    """One picture in a gallery, with the words that matter."""

    sample_id: str
    image_key: str | None
    picture: str | None
    pieces: list[Piece]


class Rows:
    """The chosen samples, each with its claims."""

    def __init__(self, run: Run) -> None:
        samples = shown_rows(run)
        chosen = pl.col("sample_id").is_in(samples["id"].implode())
        self._samples: dict[str, Row] = {row["id"]: row for row in samples.to_dicts()}
        self._claims: dict[str, list[Row]] = defaultdict(list)
        for claim in run.claims.filter(chosen).sort("start", "end").iter_rows(named=True):
            self._claims[claim["sample_id"]].append(claim)
        self._finder = Finder(run, chosen)

    def galleries(self, pattern: Pattern, album: Album) -> dict[str, list[Exhibit]]:
        return {
            name: self.exhibits(pattern, ids, album) for name, ids in vars(gallery(pattern)).items()
        }

    def exhibits(self, pattern: Pattern, ids: Iterable[str], album: Album) -> list[Exhibit]:
        samples = (self._samples[id] for id in ids if id in self._samples)
        return [self._exhibit(sample, pattern, album) for sample in samples]

    def for_browser(self) -> list[Row]:
        """As many as fit, for the page's script."""
        rows, room = [], BROWSER_BYTES
        for sample in self._samples.values():
            row = self._browser_row(sample)
            room -= stored_size(row)
            if room < 0:
                break
            rows.append(row)
        return rows

    def _exhibit(self, sample: Row, pattern: Pattern, album: Album) -> Exhibit:
        caption = sample["caption"] or ""
        claims = self._claims[sample["id"]]
        claims = [claim for claim in claims if pattern.id in (claim["patterns"] or [])] or [
            claim for claim in claims if claim["concept"] == pattern.claim
        ]
        spans = [_span(claim) for claim in claims]
        if claims and claims[0]["sentence_end"]:
            sentence = claims[0]["sentence_start"], claims[0]["sentence_end"]
        else:
            sentence = 0, len(caption)
        window = excerpt(caption, spans[0] if spans else (0, 0), sentence)
        false = pattern.status == "confirmed" and sample["id"] in pattern.examples
        pieces = marked(caption, spans if false else [], spans, window)
        return Exhibit(sample["id"], sample["image_key"], album.take(sample["image_key"]), pieces)

    def _browser_row(self, sample: Row) -> Row:
        findings = self._finder.among(self._claims[sample["id"]])
        false = [finding for finding in findings if finding.false]
        listed = [*false, *(finding for finding in findings if not finding.false)][:MOST_FINDINGS]
        window = 0, CAPTION_CHARACTERS
        return {
            "id": sample["id"],
            "label": _label(sample["id"]),
            "position": sample["position"],
            "image": _label(sample["image"]),
            "key": sample["image_key"],
            "status": sample["status"],
            "reason": _label(sample["reason"]),
            "score": _rounded(sample["score"]),
            "patterns": sample["patterns"] or [],
            "pieces": marked(sample["caption"] or "", _spans(false), _spans(listed), window),
            "findings": [_finding(finding) for finding in listed],
            "unlisted": len(findings) - len(listed),
        }


def _finding(finding: Finding) -> Row:
    return {
        "ids": [claim["claim_id"] for claim in finding.mentions],
        "name": _label(finding.name),
        "verdict": finding.verdict,
        "reason": _label(finding.mentions[0]["reason"]),
        "evidence": finding.evidence,
        "patterns": finding.patterns,
        "sampled": finding.sampled,
    }


def _spans(findings: list[Finding]) -> list[Span]:
    return [_span(claim) for finding in findings for claim in finding.mentions]


def _span(claim: Row) -> Span:
    return claim["start"] or 0, claim["end"] or 0


def _label(text: str | None) -> str:
    return readable(shorten(text or "", LABEL_CHARACTERS))


def _rounded(number: float | None) -> float | None:
    return round(number, 4) if number is not None and math.isfinite(number) else None
