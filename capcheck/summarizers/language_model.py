"""A chat model as the summarizer. It proposes triggers and gives advice, and states no fact."""

import json
import re
from collections.abc import Iterable
from functools import cached_property, partial

from PIL import Image

from capcheck.core.text import digest
from capcheck.core.types import Picture
from capcheck.models.chat import ChatModel, Request
from capcheck.models.prompts import object_schema, render_prompt
from capcheck.models.specs import DEFAULT_JUDGE
from capcheck.models.unusable import CUT_OFF, MALFORMED
from capcheck.summarizers.protocols import Evidence, Summary
from capcheck.summarizers.template import template_summary

EXAMPLES, SPARED, COUNTER_EXAMPLES = 4, 2, 1
SUMMARY_TOKENS, TRIAL_TOKENS = 300, 32
MOST_NAMES = 3
# A model whose first replies are so many unusable ones is asked no more.
PATIENCE = 2

_TEXT = {"type": "string"}
_SCHEMA = object_schema(
    trigger_names={"type": "array", "items": _TEXT}, explanation=_TEXT, prompt_line=_TEXT
)
_NAME = re.compile(r"(?:an? |the )?([a-z]+(?:[ -][a-z]+){0,2})\.?")
_NOT_A_NAME = re.compile(r"\b(yes|no|none|nothing|unknown|both|is|are)\b|^(image|photo|picture)s?$")
_UNUSABLE = (MALFORMED, CUT_OFF)


def is_worth_trying(spec: str) -> bool:
    """The default judge fails the trial, and most audits should not pay to learn that."""
    return spec != DEFAULT_JUDGE


class ChatSummarizer:
    most_examples = EXAMPLES

    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self.info = model.info
        self._usable = self._unusable = 0

    def summarize(self, evidence: Evidence) -> Summary:
        hopeless = self._unusable >= PATIENCE and not self._usable
        if not evidence.examples or hopeless or not self._is_able:
            return Summary()
        (reply,) = self.model.complete([summary_request(evidence)])
        if reply.error is not None:
            self._unusable += reply.error.startswith(_UNUSABLE)
            return Summary()
        self._usable += 1
        said = json.loads(reply.text)
        return Summary(None, _names(said.pop("trigger_names"), evidence.pattern.claim), **said)

    @cached_property
    def _is_able(self) -> bool:
        """One easy case, once for each model. A server can force valid JSON from any model."""
        if self.model.writes_json:
            return True
        request = trial_request()
        failed = digest("failed trial", self.model.key(request))
        if self.model.cache.get(failed) is not None:
            return False
        (reply,) = self.model.complete([request])
        if reply.error is None:
            said = json.loads(reply.text)
            return "red" in said["shared"].lower() and "blue" in said["other"].lower()
        if reply.error.startswith(_UNUSABLE):  # the cache keeps no errors itself
            self.model.cache.put("marker", failed, b"")
        return False


def summary_request(evidence: Evidence) -> Request:
    examples, spared = evidence.examples[:EXAMPLES], evidence.spared[:SPARED]
    counter_examples = evidence.counter_examples[:COUNTER_EXAMPLES]
    prompt = render_prompt(
        __package__,
        "summarize.txt",
        error=template_summary(evidence.pattern),
        examples=examples,
        spared=spared,
        counter_examples=counter_examples,
    )
    wrong, right = ([one.picture for one in own] for own in (examples, counter_examples))
    return Request(prompt, (*wrong, *spared, *right), schema=_SCHEMA, max_tokens=SUMMARY_TOKENS)


def trial_request() -> Request:
    """The task in small: tell what some of several pictures share, and follow a format."""
    pictures = tuple(
        Picture(f"trial {colour}", partial(Image.new, "RGB", (224, 224), colour))
        for colour in ("red", "blue", "red")
    )
    prompt, schema = (
        render_prompt(__package__, "trial.txt"),
        object_schema(shared=_TEXT, other=_TEXT),
    )
    return Request(prompt, pictures, schema=schema, max_tokens=TRIAL_TOKENS)


def _names(proposed: Iterable[str], claim: str) -> list[str]:
    matches = (_NAME.fullmatch(name.strip().lower()) for name in proposed)
    names = [match[1] for match in matches if match and not _NOT_A_NAME.search(match[1])]
    return [name for name in dict.fromkeys(names) if name != claim][:MOST_NAMES]
