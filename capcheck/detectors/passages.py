"""Cutting a caption into pieces that fit an encoder's window, so that all of it is checked."""

import textwrap

from capcheck.core.types import ParsedCaption

# The smallest window in use is SigLIP's 64 tokens. English takes over four characters a token,
# other alphabets about half that, and Chinese or Japanese little more than one.
ENGLISH_CHARACTERS = 240
OTHER_CHARACTERS = 140
DENSE_CHARACTERS = 60
FIRST_DENSE_CODE_POINT = "\u2e80"


def passages(caption: str, parsed: ParsedCaption) -> list[str]:
    """The sentences, with long ones split. Tags are too short alone, so they are joined."""
    parts = [caption[start:end] for start, end in parsed.sentences] or [caption]
    if parsed.style == "tags":
        parts = [", ".join(claim.concept for claim in parsed.claims) or caption]
    width = ENGLISH_CHARACTERS
    if parsed.style == "foreign":
        width = DENSE_CHARACTERS if max(caption) >= FIRST_DENSE_CODE_POINT else OTHER_CHARACTERS
    return [
        piece
        for part in parts
        for piece in ([part] if len(part) <= width else textwrap.wrap(part, width) or [part])
    ]
