"""A chat model splits captions into claims. It sees no image, and decides nothing."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from capcheck.claims.clauses import split_clauses
from capcheck.claims.extraction import RuleExtractor
from capcheck.claims.kinds.positions import SIDES
from capcheck.claims.kinds.relations import OPPOSITES
from capcheck.claims.kinds.settings import SETTINGS
from capcheck.claims.parsing import ignored_positions
from capcheck.core.errors import CapcheckError
from capcheck.core.types import Claim, ParsedCaption, Span
from capcheck.extractors.concepts import EXTRACTED, claim_from
from capcheck.extractors.spans import locate, nearest
from capcheck.models.chat import ChatModel, Reply, Request
from capcheck.models.prompts import object_schema, render_prompt
from capcheck.models.unusable import FirstReplies

FAILED = "the extractor failed"
# A longer caption goes in several requests, so that each reply fits a model's limit on output.
PASSAGE_BYTES = 1500
# A claim takes about 50 tokens, and a dense caption makes one in every 10 bytes.
TOKENS_PER_BYTE, SPARE_TOKENS = 5, 200

_TEXT = {"type": "string"}
_CLAIM = object_schema(
    phrase=_TEXT,
    words=_TEXT,
    kind={"type": "string", "enum": list(EXTRACTED)},
    subject=_TEXT,
    value=_TEXT,
    other=_TEXT,
)
_SCHEMA = object_schema(claims={"type": "array", "items": _CLAIM})


class ChatExtractor:
    """The word lists still split the sentences, and read tag lists and radiology reports."""

    def __init__(self, model: ChatModel, ignore: tuple[str, ...] = ()) -> None:
        if model.writes_json is False:
            raise CapcheckError(
                f"--extractor needs a model that writes JSON, and {model.info.spec} is not asked "
                "to when it runs inside capcheck. Serve it, and give openai:MODEL@URL."
            )
        self.model, self.info, self.batch_size = model, model.info, model.batch_size
        self._rules = RuleExtractor(ignore)
        self._ignore = frozenset(term.lower() for term in ignore)
        self._first_replies = FirstReplies(model.info.spec)

    def extract(self, captions: Sequence[str]) -> list[ParsedCaption]:
        by_rules = self._rules.extract(captions)
        work = [passages(*pair) for pair in zip(captions, by_rules, strict=True)]
        requests = [passage.request for own in work for passage in own]
        replies = self.model.complete(requests)
        for request, reply in zip(requests, replies, strict=True):
            self._first_replies.add(request.prompt, reply.error)
        self._first_replies.check()
        left = iter(replies)
        return [
            self._read(parsed, own, list(islice(left, len(own)))) if own else parsed
            for parsed, own in zip(by_rules, work, strict=True)
        ]

    def _read(
        self, parsed: ParsedCaption, own: Sequence["Passage"], replies: Sequence[Reply]
    ) -> ParsedCaption:
        if error := next((reply.error for reply in replies if reply.error), None):
            return replace(parsed, claims=(), problem=f"{FAILED}: {error}")
        caption = own[0].caption
        ignored = ignored_positions(caption, self._ignore)
        claims: list[Claim] = []
        lost: set[int] = set()
        for passage, reply in zip(own, replies, strict=True):
            found, places = passage.read(json.loads(reply.text)["claims"])
            claims += found
            lost.update(places)
        if lost and not claims:
            return replace(parsed, claims=(), problem=f"{FAILED}: it gave no usable claim")
        clauses = (span for one in parsed.sentences for span in split_clauses(caption, one))
        return replace(
            parsed,
            claims=tuple(sorted(self._wanted(claims, ignored), key=lambda claim: claim.start)),
            unread=tuple(span for span in clauses if any(span[0] <= at <= span[1] for at in lost)),
        )

    def _wanted(self, claims: list[Claim], ignored: set[int]) -> list[Claim]:
        """What is said of an ignored thing goes with it."""
        out = {
            claim
            for claim in claims
            if not ignored.isdisjoint(range(claim.start, claim.end))
            or ignored_positions(claim.concept, self._ignore)
        }
        things = {claim.concept for claim in out} - {c.concept for c in claims if c not in out}
        return [claim for claim in claims if claim not in out and claim.subject not in things]


@dataclass(frozen=True)
class Passage:
    """The sentences that go in one request."""

    caption: str
    span: Span
    names_things: bool
    """By the word lists. A reply with no claim is then a fault, or has obeyed the caption."""

    @property
    def request(self) -> Request:
        text = self.caption[slice(*self.span)]
        choices = {"sides": SIDES, "relations": OPPOSITES, "settings": SETTINGS}
        return Request(
            render_prompt(__package__, "extract.txt", caption=text, **choices),
            schema=_SCHEMA,
            max_tokens=SPARE_TOKENS + TOKENS_PER_BYTE * min(_size(text), PASSAGE_BYTES),
            accept=lambda reply: bool(reply["claims"]) or not self.names_things,
        )

    def read(self, written: Sequence[dict[str, str]]) -> tuple[list[Claim], list[int]]:
        """The claims that hold up, and a place in the caption for each that was thrown out."""
        taken: dict[Claim, list[Span]] = defaultdict(list)
        lost = []
        for parts in written:
            claim = claim_from(parts)
            before = taken.get(claim, ()) if claim else ()
            span = locate(self.caption, self.span, parts["phrase"], parts["words"], before)
            if claim is None or span is None:
                lost.append(span[0] if span else nearest(self.caption, self.span, parts["phrase"]))
            elif span not in before:
                taken[claim].append(span)
        claims = [
            replace(claim, text=self.caption[start:end], start=start, end=end)
            for claim, spans in taken.items()
            for start, end in spans
        ]
        return claims, lost


def passages(caption: str, parsed: ParsedCaption) -> list[Passage]:
    """None for a caption of a style that the word lists keep."""
    spans: list[Span] = []
    for start, end in parsed.sentences if parsed.style in ("prose", "foreign") else ():
        fits = spans and _size(caption[spans[-1][0] : end]) <= PASSAGE_BYTES
        spans.append((spans.pop()[0] if fits else start, end))
    starts = [claim.start for claim in parsed.claims if claim.kind == "object"]
    return [Passage(caption, (a, b), any(a <= at < b for at in starts)) for a, b in spans]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
