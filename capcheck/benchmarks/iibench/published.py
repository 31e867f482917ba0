"""The answer extraction behind II-Bench's published figures, faults included."""

import re
from collections import Counter
from collections.abc import Sequence

from capcheck.benchmarks.runner.asking import LETTERS


def extract_as_published(reply: str, options: Sequence[str]) -> str | None:
    """It takes the article "A" for an answer. Of tied letters, the last to appear first wins."""
    letters = re.findall(r"\(([A-F])\)", reply) or re.findall(r"\b([A-F])\b", reply)
    if reply and not letters:
        pairs = zip(LETTERS, options, strict=False)
        letters = [letter for letter, option in pairs if option in reply or reply in option]
    counts = Counter(letters)
    return max(reversed(counts), key=counts.__getitem__, default=None)
