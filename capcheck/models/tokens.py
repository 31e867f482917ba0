"""What a request will come to in tokens, before it is sent."""

import json
import math
from collections.abc import Iterable

from capcheck.models.budget import Tokens
from capcheck.models.chat import Request

LONGEST_SIDE = 1024  # larger images are shrunk: small objects survive, at about 1,000 tokens
CHARACTERS_PER_TOKEN = 4
MESSAGE_TOKENS = 10  # the chat template's own
# For a bound, not an estimate: vendors add text of their own, above all to explain a schema.
HIDDEN_TOKENS = 64
HIDDEN_SCHEMA_TOKENS = 512

Size = tuple[int, int]


def sent_size(size: Size) -> Size:
    scale = min(1.0, LONGEST_SIDE / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def image_tokens(size: Size, vendor: str) -> int:
    """By the rule that each vendor publishes for its current models."""
    patch, factor = (28, 1.0) if vendor == "anthropic" else (32, 1.2)
    width, height = sent_size(size)
    return math.ceil(math.ceil(width / patch) * math.ceil(height / patch) * factor)


def text_tokens(request: Request) -> int:
    return MESSAGE_TOKENS + math.ceil(len(_text(request)) / CHARACTERS_PER_TOKEN)


def most_tokens(request: Request, sizes: Iterable[Size], vendor: str) -> Tokens:
    """An upper bound: a token of text is at least a byte, and images are counted twice."""
    hidden = HIDDEN_SCHEMA_TOKENS if request.schema else HIDDEN_TOKENS
    images = sum(image_tokens(size, vendor) for size in sizes)
    return Tokens(len(_text(request).encode()) + hidden + 2 * images, request.max_tokens)


def _text(request: Request) -> str:
    return request.prompt + (json.dumps(request.schema) if request.schema else "")
