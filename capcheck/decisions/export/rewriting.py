"""A model's rewrite of a flagged caption, which replaces the cut only where it is better."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from capcheck.claims.defects import inspect
from capcheck.claims.extraction import RuleExtractor, read_captions
from capcheck.claims.kinds import kind_of
from capcheck.claims.lexicon import singular
from capcheck.claims.repair.caption import subjects_in
from capcheck.claims.repair.cleaning import Bare, Cleaner
from capcheck.claims.repair.mentions import Edit, Mention
from capcheck.core.progress import track
from capcheck.core.types import ModelInfo, Sample
from capcheck.decisions.export.row_actions import Entry, RowActions
from capcheck.models.chat import Reply
from capcheck.runs.result import Result

USED = "used"


class Rewriter(Protocol):
    info: ModelInfo

    def write(self, drafts: Sequence[tuple[str, Sequence[str]]]) -> Iterable[Reply]:
        """A reply for each caption, which comes with the names of its false claims."""

    def check(self, samples: Sequence[Sample]) -> Iterable[Result]: ...


@dataclass(frozen=True)
class Draft:
    """A caption to rewrite. The model sees neither its defects, its markers nor its `head`."""

    entry: Entry
    mentions: list[Mention]
    bare: Bare
    head: int

    @property
    def task(self) -> tuple[str, list[str]]:
        false = (kind_of(one.kind).label(one.concept) for one in self.mentions if one.false)
        return self.bare.text[self.head :], list(dict.fromkeys(false))

    def claims(self, false: bool) -> set[tuple[str, str]]:
        return {(one.concept, one.kind) for one in self.mentions if one.false == false}


def drafts_of(entries: Iterable[Entry], actions: RowActions) -> list[Draft]:
    """Only prose: a cut from a tag list is exact, and no model may reword a medical report."""
    rows = actions.findings.samples.filter(status="flagged", style="prose", whole=False)
    wanted, cleaner = actions.to_cut(rows["id"]), actions.cleaner
    drafts = []
    for entry in entries:
        if any(one.false for one in wanted.get(entry.id, ())) and (
            mended := cleaner.clean(entry.caption or "", "prose", bool(entry.defects), [[]])
        ):
            bare = Bare.of(mended.caption)
            drafts.append(Draft(entry, wanted[entry.id], bare, cleaner.head(bare.text, "prose")))
    return drafts


def rewritten(
    drafts: Sequence[Draft], cleaner: Cleaner, rewriter: Rewriter, read: Callable[[str], bytes]
) -> dict[str, Entry]:
    """The drafts' new entries, by id. `read` gives an image's bytes."""
    entries, hopeful = {}, []
    with track("Rewriting", len(drafts)) as advance:
        for draft, reply in zip(drafts, rewriter.write([d.task for d in drafts]), strict=True):
            text = None if reply.error else inspect(reply.text).mended
            new = text and draft.bare.restore(
                draft.bare.text[: draft.head] + Bare.of(text).text.strip()
            )
            fault = _fault(draft, new, cleaner) if new else reply.error or "it holds no caption"
            entries[draft.entry.id] = replace(
                draft.entry,
                cut_caption=draft.entry.repaired_caption,
                rewritten_caption=new or reply.text or None,
                rewrite=fault,
            )
            hopeful += [] if fault else [draft]
            advance(1)
    samples = [
        Sample(entry.id, entry.image, entry.rewritten_caption, partial(read, entry.image))
        for entry in (entries[draft.entry.id] for draft in hopeful)
    ]
    with track("Checking the rewrites", len(samples)) as advance:
        for draft, result in zip(hopeful, rewriter.check(samples), strict=True):
            entries[draft.entry.id] = _decided(entries[draft.entry.id], draft, result)
            advance(1)
    return entries


def _fault(draft: Draft, new: str, cleaner: Cleaner) -> str | None:
    """What the text alone shows to be wrong with a rewrite."""
    old, cut = draft.bare.text, draft.entry.repaired_caption or ""
    said, left = (
        {(claim.concept, claim.kind) for claim in reading.parsed.claims}
        for reading in read_captions([new, cut], RuleExtractor(tuple(cleaner.protected)))
    )
    plain = " ".join(["", *map(singular, re.findall(r"[^\W_]+", new.lower())), ""])
    if still := [
        concept
        for concept, kind in sorted(draft.claims(false=True))
        if (concept, kind) in said or (kind_of(kind).is_thing and f" {concept} " in plain)
    ]:
        return f"it keeps a false claim: {', '.join(still)}"
    if subjects_in(old, cleaner.protected) - subjects_in(new, cleaner.protected):
        return "it lost a trigger word"
    if len(Bare.of(new).text.split()) > len(old.split()):
        return "it is longer than the caption"
    true = draft.claims(false=False)
    if len(said & true) <= len(left & true):
        return "it keeps no more true claims than the cut"
    return None


def _decided(entry: Entry, draft: Draft, result: Result) -> Entry:
    if result.status != "passed":
        return replace(entry, rewrite=f"it does not pass: {result.reason}")
    doubtful = {(one.concept, one.kind) for one in result.claims if one.verdict != "supported"}
    if added := sorted(concept for concept, _ in doubtful - draft.claims(false=False)):
        return replace(entry, rewrite=f"it adds a doubtful claim: {', '.join(added)}")
    return replace(
        entry,
        action="repaired",
        reason=f"rewritten without: {', '.join(draft.task[1])}",
        repaired_caption=result.caption,
        edits=[Edit("rewrite", None, entry.caption or "", result.caption or "")],
        rewrite=USED,
    )
