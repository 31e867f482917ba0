"""A chat model as the summarizer. What it writes is checked before it is passed on."""

import json
import re
from collections.abc import Iterable

from capcheck.claims.kinds import kind_of
from capcheck.core.findings import Pattern
from capcheck.core.wording import with_article
from capcheck.models.chat import UNANSWERED, ChatModel, Request
from capcheck.models.prompts import object_schema, render_prompt
from capcheck.summarizers.faithful import is_faithful
from capcheck.summarizers.protocols import Evidence, Summary

EXAMPLES = 4
COUNTER_EXAMPLES = 2
SUMMARY_TOKENS = 200
MOST_NAMES = 3
# A model that cannot write JSON is probably small and on a CPU, where each image takes seconds.
SMALL_EXAMPLES = 2
NAME_TOKENS = 8
SENTENCE_TOKENS = 32

_SCHEMA = object_schema(
    trigger_names={"type": "array", "items": {"type": "string"}},
    sentence={"type": "string"},
)
_NAME = re.compile(r"(?:an? |the )?([a-z]+(?:[ -][a-z]+){0,2})\.?")
_NOT_A_NAME = re.compile(r"\b(yes|no|none|nothing|unknown|both|is|are|image|photo|picture)s?\b")


class ChatSummarizer:
    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self._structured = model.writes_json

    def summarize(self, evidence: Evidence) -> Summary:
        if not evidence.examples:
            return Summary()
        draft = self._in_one_request(evidence) if self._structured is not False else None
        draft = draft or self._in_small_steps(evidence)
        pattern = evidence.pattern
        sentence = " ".join((draft.sentence or "").split())
        kept = _may_be_stated(pattern) and is_faithful(sentence, pattern.claim, pattern.trigger)
        return Summary(sentence if kept else None, _names(draft.trigger_names, pattern.claim))

    def _in_one_request(self, evidence: Evidence) -> Summary | None:
        """None if the model turns out not to write JSON."""
        (reply,) = self.model.complete([summary_request(evidence)])
        if reply.error is None:
            self._structured = True
            return Summary(**json.loads(reply.text))
        if self._structured is None and not reply.error.startswith(UNANSWERED):
            self._structured = False
            return None
        return Summary()

    def _in_small_steps(self, evidence: Evidence) -> Summary:
        pattern = evidence.pattern
        pictures = tuple(example.picture for example in evidence.examples[:SMALL_EXAMPLES])
        naming = render_prompt(__package__, "name_trigger.txt", several=len(pictures) > 1)
        rewording = render_prompt(
            __package__,
            "reword.txt",
            claim=with_article(pattern.claim),
            trigger=pattern.trigger and with_article(pattern.trigger),
        )
        requests = [Request(naming, pictures, max_tokens=NAME_TOKENS)]
        if _may_be_stated(pattern):
            requests.append(Request(rewording, max_tokens=SENTENCE_TOKENS))
        name, *rest = self.model.complete(requests)
        # Small models often hand the fact back unchanged. That is not their summary.
        own = [reply.text for reply in rest if reply.text.lower() not in rewording.lower()]
        return Summary(own[0] if own else None, [name.text])


def summary_request(evidence: Evidence) -> Request:
    examples = evidence.examples[:EXAMPLES]
    counter_examples = evidence.counter_examples[:COUNTER_EXAMPLES]
    prompt = render_prompt(
        __package__,
        "summarize.txt",
        claim=evidence.pattern.claim,
        absence=kind_of(evidence.pattern.kind).denies,
        trigger=evidence.pattern.trigger,
        examples=examples,
        counter_examples=counter_examples,
    )
    pictures = tuple(example.picture for example in (*examples, *counter_examples))
    return Request(prompt, pictures, schema=_SCHEMA, max_tokens=SUMMARY_TOKENS)


def _may_be_stated(pattern: Pattern) -> bool:
    """Only the template can hedge a suspicion, or word a false denial without turning it round."""
    return pattern.status == "confirmed" and not kind_of(pattern.kind).denies


def _names(proposed: Iterable[str], claim: str) -> list[str]:
    matches = (_NAME.fullmatch(name.strip().lower()) for name in proposed)
    names = [match[1] for match in matches if match and not _NOT_A_NAME.search(match[1])]
    return [name for name in dict.fromkeys(names) if name != claim][:MOST_NAMES]
