"""From a SPEC to a chat model."""

from capcheck.core.errors import CapcheckError
from capcheck.models.cache import Cache
from capcheck.models.chat import ChatModel
from capcheck.models.endpoint import SPEC_FORMS, is_hosted, parse_endpoint
from capcheck.models.hosted import Hosted


def load_chat(spec: str, cache: Cache, hosted: Hosted | None = None) -> ChatModel:
    """No request is sent, and no key is needed, until the model is prepared or used."""
    if is_hosted(spec):
        from capcheck.models.hosted_chat import HostedChat

        return HostedChat(parse_endpoint(spec), cache, hosted or Hosted())
    if spec.startswith("hf:"):
        from capcheck.models.local_chat import LocalChat

        return LocalChat(spec, cache)
    start = spec.partition(":")[0]  # the rest may hold a password
    raise CapcheckError(f"{start!r} is not a kind of model. Write {SPEC_FORMS}.")
