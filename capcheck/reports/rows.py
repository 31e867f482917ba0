"""The rows on the page: in the patterns' galleries, and in the browser."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from capcheck.core.findings import Pattern
from capcheck.core.groups import group_label
from capcheck.core.types import Span
from capcheck.reports.captions import Mark, Piece, excerpt, marked
from capcheck.reports.findings import VERDICT, Finder, Finding, chance_of
from capcheck.reports.page import readable, stored_size
from capcheck.reports.pictures import Album
from capcheck.reports.selection import drawn_rows, gallery, shown_rows
from capcheck.reports.words import shorten
from capcheck.runs.folder import Run
from capcheck.runs.parts import select

BROWSER_BYTES = 2_200_000
CAPTION_CHARACTERS = 4_000
LABEL_CHARACTERS = 300
MOST_FINDINGS = 30
STYLES = {"unsupported": "false", "supported": "true"}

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
        claims = select(run, "claims", chosen)
        for claim in claims.with_columns(VERDICT).sort("start", "end").iter_rows(named=True):
            self._claims[claim["sample_id"]].append(claim)
        self._finder = Finder(run, chosen, claims)
        self._drawn = set(drawn_rows(run))

    def galleries(self, pattern: Pattern, album: Album) -> dict[str, list[Exhibit]]:
        return {
            name: self.exhibits(pattern, ids, album) for name, ids in vars(gallery(pattern)).items()
        }

    def exhibits(self, pattern: Pattern, ids: Iterable[str], album: Album) -> list[Exhibit]:
        samples = (self._samples[id] for id in ids if id in self._samples)
        return [self._exhibit(sample, pattern, album) for sample in samples]

    def for_browser(self) -> list[Row]:
        """For the page's script: the rows of the random sample, and as many more as fit."""
        rows, room = [], BROWSER_BYTES
        for sample in self._samples.values():
            row = self._browser_row(sample)
            room -= stored_size(row)
            if room < 0 and sample["id"] not in self._drawn:
                break
            rows.append(row)
        return rows

    def drawn_claims(self, ids: list[str]) -> list[Row]:
        """Each with its own words marked, and nothing that shows what capcheck made of them."""
        found = {
            id: _drawn_claim(self._samples[row], finding)
            for row in self._drawn
            for finding in self._finder.among(self._claims[row])
            for id in set(finding.ids).intersection(ids)
        }
        return [{"id": id, **found[id]} for id in ids]

    def _exhibit(self, sample: Row, pattern: Pattern, album: Album) -> Exhibit:
        caption = sample["caption"] or ""
        claims = self._claims[sample["id"]]
        claims = [claim for claim in claims if pattern.id in (claim["patterns"] or [])] or [
            claim for claim in claims if claim["concept"] == pattern.claim
        ]
        false = pattern.status == "confirmed" and sample["id"] in pattern.examples
        marks = [Mark(_span(claim), "false" if false else "claim") for claim in claims]
        pieces = marked(caption, marks, _around(caption, claims[0] if claims else None))
        return Exhibit(sample["id"], sample["image_key"], album.take(sample["image_key"]), pieces)

    def _browser_row(self, sample: Row) -> Row:
        findings = self._finder.among(self._claims[sample["id"]])
        open_ = [finding for finding in findings if finding.worth_a_look]
        others = [finding for finding in findings if not finding.worth_a_look]
        marks = [
            Mark((span["start"], span["end"]), "unchecked") for span in sample["unchecked"] or ()
        ]
        marks += [mark for finding in reversed(findings) for mark in _marks(finding)]
        # Nothing in an unscored row was checked, which its status says once.
        if sample["status"] == "unscored":
            marks, others = [], []
        return {
            "id": sample["id"],
            "label": _label(sample["id"]),
            "position": sample["position"],
            "image": _label(sample["image"]),
            "key": sample["image_key"],
            "status": sample["status"],
            "reason": _label(sample["reason"]),
            "score": _rounded(sample["score"]),
            "chance": chance_of(sample),
            "patterns": sample["patterns"] or [],
            "groups": [readable(group_label(**group)) for group in sample["groups"] or ()],
            "defects": sample["defects"] or [],
            "unchecked": bool(sample["unchecked"]) and sample["status"] != "unscored",
            "pieces": marked(sample["caption"] or "", marks, (0, CAPTION_CHARACTERS)),
            "findings": [_finding(finding) for finding in open_[:MOST_FINDINGS]],
            "unlisted": len(open_[MOST_FINDINGS:]),
            "others": [_other(finding) for finding in others if _is_marked(finding)][
                :MOST_FINDINGS
            ],
        }


def _finding(finding: Finding) -> Row:
    return {
        "ids": finding.ids,
        "name": _label(finding.name),
        "verdict": finding.verdict,
        "chance": finding.chance,
        "reason": _label(finding.mentions[0]["reason"] if finding.verdict == "unsupported" else ""),
        "evidence": finding.evidence,
        "patterns": finding.patterns,
        "sampled": finding.sampled,
    }


def _other(finding: Finding) -> tuple[str, int | None]:
    return _label(finding.name), finding.chance


def _drawn_claim(sample: Row, finding: Finding) -> Row:
    caption = sample["caption"] or ""
    marks = [Mark(_span(claim), "claim") for claim in finding.mentions]
    return {
        "ids": finding.ids,
        "row": sample["id"],
        "name": _label(finding.name),
        "verdict": finding.verdict,
        "pieces": marked(caption, marks, _around(caption, finding.mentions[0])),
    }


def _is_marked(finding: Finding) -> bool:
    """A run without probabilities has nothing to show of a claim that is plainly true."""
    return finding.chance is not None or finding.worth_a_look or finding.verdict == "unchecked"


def _marks(finding: Finding) -> list[Mark]:
    style = STYLES.get(finding.verdict, finding.verdict)
    if style == "true" and finding.chance is None:
        style = "claim"
    mentions = finding.mentions if _is_marked(finding) else []
    return [Mark(_span(claim), style, finding.chance) for claim in mentions]


def _around(caption: str, claim: Row | None) -> Span:
    if claim and claim["sentence_end"]:
        return excerpt(caption, _span(claim), (claim["sentence_start"], claim["sentence_end"]))
    return excerpt(caption, _span(claim) if claim else (0, 0), (0, len(caption)))


def _span(claim: Row) -> Span:
    return claim["start"] or 0, claim["end"] or 0


def _label(text: str | None) -> str:
    return readable(shorten(text or "", LABEL_CHARACTERS))


def _rounded(number: float | None) -> float | None:
    return round(number, 4) if number is not None and math.isfinite(number) else None
