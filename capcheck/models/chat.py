"""The small protocol that every chat model sits behind, local or hosted."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from capcheck.core.text import digest
from capcheck.core.types import ModelInfo, Picture
from capcheck.models.cache import Cache


@dataclass(frozen=True, slots=True)
class Request:
    """One turn: some images, then a prompt."""

    prompt: str
    pictures: tuple[Picture, ...] = ()
    choices: tuple[str, ...] = ()
    """One-word answers, such as ("Yes", "No"). The reply is then one of them, or an error."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the reply. Not every back end enforces it."""
    max_tokens: int = 64


@dataclass(frozen=True, slots=True)
class Reply:
    text: str = ""
    probabilities: tuple[float, ...] | None = None
    """One for each choice, summing to 1, where the back end gives them."""
    error: str | None = None
    """Why there is no answer: a refusal, a cut-off or malformed reply, an unreadable image."""


class ChatModel(ABC):
    """A back end implements `_run`. This class reads and fills the cache around it."""

    def __init__(self, info: ModelInfo, cache: Cache) -> None:
        self.info = info
        self.cache = cache

    @abstractmethod
    def _run(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Yield each request's index with its reply, in any order, as soon as it is known."""

    def prepare(self) -> None:  # noqa: B027
        """Raise now, before any long work, if this model is not going to be usable."""

    def key(self, request: Request) -> str:
        model = [self.info.spec, self.info.revision, self.info.runtime]
        pictures = [picture.key for picture in request.pictures]
        asked = [request.prompt, pictures, request.choices, request.schema, request.max_tokens]
        return digest("reply", json.dumps([model, asked], sort_keys=True))

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        """Answer the requests in order. Errors are returned, and never cached."""
        keys = [self.key(request) for request in requests]
        replies = {key: _decode(value) for key, value in self.cache.get_many(keys).items()}
        missing = {key: ask for key, ask in zip(keys, requests, strict=True) if key not in replies}
        if missing:
            missing_keys = list(missing)
            for index, reply in self._run(list(missing.values())):
                self.info.calls += 1
                replies[missing_keys[index]] = reply
                if reply.error is None:
                    self.cache.put("reply", missing_keys[index], _encode(reply))
        return [replies[key] for key in keys]


def _encode(reply: Reply) -> bytes:
    return json.dumps([reply.text, reply.probabilities]).encode()


def _decode(value: bytes) -> Reply:
    text, probabilities = json.loads(value)
    return Reply(text, probabilities and tuple(probabilities))
