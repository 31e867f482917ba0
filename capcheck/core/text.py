"""Small helpers for text that came from users or models."""

import hashlib
import re

# Control characters, lone surrogates and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_BREAK = re.compile("[\n\u2028\u2029]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(_spelt_out, text)


def printable_line(text: str) -> str:
    """Spell out line breaks too, so that no name or caption can pass for a line of output."""
    return _LINE_BREAK.sub(_spelt_out, printable(text))


def _spelt_out(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def digest(*parts: str | bytes | int) -> str:
    """A stable 128-bit name for some content."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else str(part).encode(errors="surrogatepass")
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:32]
