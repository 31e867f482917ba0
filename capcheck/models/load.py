"""From a SPEC to a chat model."""

from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel
from capcheck.models.hosted import Hosted


def load_chat(spec: str, cache: Cache, hosted: Hosted | None = None) -> ChatModel:
    from capcheck.models.local_chat import LocalChat

    return LocalChat(spec, cache)
