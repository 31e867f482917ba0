"""What an export does with each audited row, and why."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from capcheck.claims.repair.cleaning import Cleaner
from capcheck.claims.repair.mentions import Edit, Mention
from capcheck.runs.review import BROKEN, UNSUPPORTED, Findings, among, in_patterns

Action = Literal["kept", "repaired", "dropped", "unaudited"]
IN_A_PATTERN = "in a pattern"

# The causes for which a row is unscored although nothing is known against its image.
_CAPTIONS_FAULT = ("empty caption", "nothing to check", "not in English", "the extractor failed")
_READ = (
    "id",
    "image",
    "status",
    "caption",
    "reason",
    "patterns",
    "defects",
    "style",
    "whole",
    "targeted",
)


@dataclass(frozen=True, slots=True)
class Entry:
    """One line of the manifest."""

    id: str
    image: str
    action: Action
    status: str | None = None
    """The audit's word on the row, after any review."""
    reason: str | None = None
    patterns: list[str] = field(default_factory=list)
    """The confirmed patterns that hold the row, or those that were named."""
    defects: list[str] = field(default_factory=list)
    caption: str | None = None
    repaired_caption: str | None = None
    edits: list[Edit] = field(default_factory=list)
    cut_caption: str | None = None
    rewritten_caption: str | None = None
    rewrite: str | None = None
    """Where a model wrote a rival to the cut: "used", or why it was not."""


@dataclass(frozen=True)
class RowActions:
    findings: Findings
    patterns: Collection[str] = ()
    only_patterns: bool = False
    """Whether to leave alone the flagged rows that are in none of `patterns`."""
    repair: bool = False
    cleared: Collection[str] = ()
    """Rows that a reviewer found right in what the patterns say of them."""
    cleaner: Cleaner = field(default_factory=Cleaner)
    cut_above: float | None = None
    """A repair cuts the claims that are this likely to be false. None goes by their verdicts."""
    never_drop: bool = False
    """Whether a row that no repair can save stays, unless its image is what is wrong."""

    def entries(self) -> Iterator[Entry]:
        rows = self.findings.samples.with_columns(targeted=self._targeted())
        ids = rows.filter(pl.col("targeted") & self.repair)["id"]
        wanted = self.to_cut(ids)
        sure = replace(self, cut_above=None)._is_false()
        needed = self._mentions(ids, self._is_false() & sure)
        for row in rows.select(_READ).iter_rows(named=True):
            yield self._entry(row, wanted.get(row["id"], []), needed.get(row["id"], []))

    def to_cut(self, ids: pl.Series) -> dict[str, list[Mention]]:
        """These rows' claims, of which the false ones are those that a repair tries to cut."""
        return self._mentions(ids, self._is_false())

    def with_false_claims(self) -> set[str]:
        """The ids of the rows that a repair would try to cut."""
        false = self.findings.claims.filter(self._is_false())
        return set(false.select("sample_id").collect().to_series())

    def _targeted(self) -> pl.Expr:
        member = in_patterns(self.patterns)
        if self.only_patterns and not self.repair:
            return member & ~among("id", self.cleared)
        has_false = among("id", self.with_false_claims())
        if self.only_patterns:
            return has_false | (member & pl.col("whole"))
        wrapped = (pl.col("style") == "subject") & (pl.col("defects").list.len() > 0) & self.repair
        return has_false | pl.col("whole") | BROKEN | wrapped.fill_null(False)

    def _is_false(self) -> pl.Expr:
        """A claim of a confirmed pattern is not left in for want of a verdict of its own."""
        member = in_patterns(self.patterns)
        doubted, p = member & (pl.col("verdict") != "supported"), pl.col("p_false")
        if self.only_patterns:
            return doubted
        flagged = self.findings.samples.filter(status="flagged")["id"]
        flags = UNSUPPORTED & pl.col("sample_id").is_in(flagged.implode())
        likely = flags if self.cut_above is None else p >= self.cut_above
        return pl.when(p.is_null()).then(doubted | UNSUPPORTED).otherwise(likely)

    def _mentions(self, ids: pl.Series, false: pl.Expr) -> dict[str, list[Mention]]:
        claims = self.findings.claims.filter(pl.col("sample_id").is_in(ids.implode()))
        claims = claims.select("sample_id", "start", "end", "kind", "concept", false)
        mentions = defaultdict(list)
        for sample_id, *fields in claims.collect().iter_rows():
            mentions[sample_id].append(Mention(*fields))
        return mentions

    def _entry(self, row: dict[str, Any], wanted: list[Mention], needed: list[Mention]) -> Entry:
        """If the `wanted` cuts would cost the row, only the `needed` ones are made."""
        patterns = [key for key in row["patterns"] or () if key in self.patterns]
        kept = Entry(
            id=row["id"],
            image=row["image"],
            action="kept",
            status=row["status"],
            reason=row["reason"],
            patterns=patterns,
            defects=row["defects"] or [],
            caption=row["caption"],
        )
        # A lone trigger word says nothing that could be false.
        if row["status"] == "unscored" and row["style"] != "subject":
            cause = f"unscored: {row['reason']}"
            has_image = (row["reason"] or "").startswith(_CAPTIONS_FAULT)
            return kept if self.never_drop and has_image else _dropped(kept, cause)
        if not row["targeted"]:
            return kept
        doubted = ", ".join(dict.fromkeys(one.concept for one in wanted if one.false))
        reason = row["reason"] or (IN_A_PATTERN if kept.patterns else f"uncertain: {doubted}")
        if not self.repair:
            in_pattern = self.only_patterns or not row["reason"]
            return _dropped(kept, IN_A_PATTERN if in_pattern else f"flagged: {reason}")
        if row["whole"] and not self.never_drop:
            return _dropped(kept, f"flagged as a whole: {reason}")
        choices = [wanted, needed, []] if self.never_drop else [wanted, needed]
        cleaned = self.cleaner.clean(row["caption"], row["style"], bool(kept.defects), choices)
        if cleaned is None:
            return kept if self.never_drop else _dropped(kept, f"no clean cut: {reason}")
        if cleaned.caption == row["caption"]:
            return kept
        repaired = replace(kept, action="repaired", reason=reason)
        return replace(repaired, repaired_caption=cleaned.caption, edits=cleaned.edits)


Parts = Iterator[tuple[RowActions, list[Entry]]]
"""Each part of a run, with the entries of its rows."""


def _dropped(entry: Entry, reason: str) -> Entry:
    return replace(entry, action="dropped", reason=reason)
