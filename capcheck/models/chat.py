"""The small protocol that every chat model sits behind, local or hosted."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache
from capcheck.models.unusable import MALFORMED, FirstReplies, quoting

UNANSWERED = "the service did not answer"
_CODE_FENCE = re.compile(r"\A```(?:json)?\s*(.*?)\s*```\Z", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Request:
    """One turn: some images, then a prompt."""

    prompt: str
    pictures: tuple[Picture, ...] = ()
    choices: tuple[str, ...] = ()
    """One-word answers, such as ("Yes", "No"). The reply is then one of them, or an error."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the reply. Not every back end enforces it, so the prompt should describe
    the format too. A reply that does not fit is an error."""
    max_tokens: int = 64
    verdicts: tuple[str, ...] = ()
    """The values that the schema's "verdict" fields take, if their probabilities are wanted."""
    accept: Callable[[Any], bool] | None = field(default=None, compare=False)
    """A further test of the parsed JSON, for what a schema cannot say."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    probabilities: tuple[float, ...] | None = None
    """One for each choice, summing to 1, where the back end gives them."""
    error: str | None = None
    """Why there is no answer: a refusal, a cut-off or malformed reply, an unreadable image."""
    verdict_probabilities: tuple[tuple[float, ...] | None, ...] = ()
    """For each "verdict" field in the text, one for each of `verdicts`, where they are given."""


class ChatModel(ABC):
    """A back end implements `_run`. This class reads and fills the cache around it."""

    writes_json: bool | None = False
    """Whether it can be asked for JSON. None if only trying will tell."""
    batch_size = 32
    """How many requests it takes for one call of `complete` to be efficient."""

    def __init__(self, info: ModelInfo, cache: Cache) -> None:
        self.info = info
        self.cache = cache
        self.first_replies = FirstReplies(info.spec)

    @abstractmethod
    def _run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each request's index with its reply, in any order, as soon as it is known."""

    def prepare(self) -> None:  # noqa: B027
        """Raise now, before any long work, if this model is not going to be usable."""

    def key(self, request: Request) -> str:
        model = [self.info.spec, self.info.revision, self.info.runtime]
        pictures = [picture.key for picture in request.pictures]
        asked = [request.prompt, pictures, request.choices, request.schema, request.max_tokens]
        asked.extend(request.verdicts)
        return digest("reply", json.dumps([model, asked], sort_keys=True))

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        """Answer the requests in order. Errors are returned, and never cached.

        If the model's first replies are all unusable, that is a bad set-up, and is raised.
        """
        keys = [self.key(request) for request in requests]
        replies = {key: _decode(value) for key, value in self.cache.get_many(keys).items()}
        missing = {key: ask for key, ask in zip(keys, requests, strict=True) if key not in replies}
        if replies:
            self.first_replies.stop_watching()
        if missing:
            missing_keys = list(missing)
            for index, raw in self._run(list(missing.values())):
                self.info.calls += 1
                key = missing_keys[index]
                reply = replies[key] = _checked(missing[key], raw)
                if reply.error is None:
                    self.cache.put("reply", key, _encode(reply))
                self.first_replies.add(tuple(one.key for one in missing[key].pictures), reply.error)
        self.first_replies.check()
        return [replies[key] for key in keys]


def _checked(request: Request, reply: Reply) -> Reply:
    """Turn a reply that breaks its schema into an error."""
    if reply.error is not None or request.schema is None:
        return reply
    from jsonschema import Draft202012Validator

    text = _CODE_FENCE.sub(r"\1", reply.text.strip())
    try:
        written = json.loads(text)
        value = _in_listed_case(written, request.schema)
    except (ValueError, RecursionError):
        return Reply(error=quoting(f"{MALFORMED}: not JSON", text))
    if not Draft202012Validator(request.schema).is_valid(value):
        return Reply(error=quoting(f"{MALFORMED}: not in the format asked for", text))
    if request.accept and not request.accept(value):
        return Reply(error=quoting(f"{MALFORMED}: it does not answer what was asked", text))
    return replace(reply, text=text if value == written else json.dumps(value))


def _in_listed_case(value: Any, schema: Mapping[str, Any]) -> Any:
    """Spell each enum's value as the schema does. Anthropic does not hold a model to its case."""
    if isinstance(value, dict):
        fields = schema.get("properties", {})
        return {name: _in_listed_case(part, fields.get(name, {})) for name, part in value.items()}
    if isinstance(value, list):
        return [_in_listed_case(part, schema.get("items", {})) for part in value]
    listed = schema.get("enum", ())
    if isinstance(value, str) and value not in listed:
        return next((one for one in listed if str(one).casefold() == value.casefold()), value)
    return value


def _encode(reply: Reply) -> bytes:
    return json.dumps([reply.text, reply.probabilities, *reply.verdict_probabilities]).encode()


def _decode(value: bytes) -> Reply:
    text, *shares = json.loads(value)
    probabilities, *verdicts = (share and tuple(share) for share in shares)
    return Reply(text, probabilities, verdict_probabilities=tuple(verdicts))
