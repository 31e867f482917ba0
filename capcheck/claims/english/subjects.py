"""Trigger words: the names that a fine-tuning set gives its subject, as in "ohwx dog".

No image can bear one out, so it is never a claim. Nor is the class word that goes with it.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache

from capcheck.claims.english.tag_lists import ITEM, MAX_TAG_WORDS
from capcheck.claims.lexicon import is_english, singular, things, words

# A trigger is in nearly all of its folder's captions, and three are the fewest that can show so.
SHARE, FEWEST_CAPTIONS = 0.8, 3

_NEXT_WORDS = re.compile(r"[ _](\w+)(?: (\w+))?")
_PHOTO_OF = re.compile(r"(?i)\s*(?:an? )?(?:photo|photograph|picture|image|portrait) of (?:an? )?")
_NETWORK = re.compile(r"<[^<>]{0,200}>")
_KOHYA_FOLDER = re.compile(r"\d{1,3}_(\S.*)")
_NAME_IN_SENTENCE = re.compile(r"(?<=[a-z] )[A-Z]\w+")
_COUNTED = re.compile(r"\d+\+? ?(?:girl|boy|other)")


def subject_positions(caption: str, ignore: frozenset[str]) -> set[int]:
    """Where the invented words stand, each with the thing that follows it."""
    positions: set[int] = set()
    for match in _invented(ignore).finditer(caption):
        end = match.end()
        if after := _NEXT_WORDS.match(caption, end):
            ends = (after.end(), after.end(1))
            end = next((at for at in ends if _is_thing(caption[end + 1 : at])), end)
        positions.update(range(match.start(), end))
    return positions


def names_only_its_subject(caption: str, positions: Collection[int]) -> bool:
    """`positions` are those of the trigger words. "A photo of sks dog" can still be scored."""
    if not positions:
        return False
    opening = _PHOTO_OF.match(caption)
    start = opening.end() if opening and len(caption[opening.end() :].split()) == 1 else 0
    rest = "".join(" " if at in positions else c for at, c in enumerate(caption) if at >= start)
    items = (re.sub(r"[\W_]+|:[\d.]+", " ", item) for item in ITEM.findall(_NETWORK.sub("", rest)))
    return all(_is_filler(item) for item in items)


def find_triggers(folder: str, captions: Collection[str]) -> list[str]:
    """The terms that a folder's captions use as triggers."""
    captions = set(captions)  # One caption on every image may be boilerplate, or a class's name.
    if len(captions) < FEWEST_CAPTIONS:
        return []
    named = _KOHYA_FOLDER.fullmatch(folder)
    counts = Counter(
        term for caption in captions for term in {*_candidates(caption, named and named[1])}
    )
    common = sorted(term for term, count in counts.items() if count >= SHARE * len(captions))
    return [term for term in common if not _is_filler(term)]


def _candidates(caption: str, instance: str | None) -> Iterator[str]:
    """Its first tag, its names, and the subject that kohya reads from a folder such as 10_ohwx."""
    first = caption.partition(",")[0].strip()
    parts = first.lower().split()
    is_tag = 0 < len(parts) < MAX_TAG_WORDS and words("english markers").isdisjoint(parts)
    if is_tag and parts[0] not in ("a", "an", "the") and not _COUNTED.match(first):
        yield first
    yield from _NAME_IN_SENTENCE.findall(caption)
    for term in {instance, instance.split()[0]} if instance else ():
        if re.search(rf"(?i)(?<!\w){re.escape(term)}(?!\w)", caption):
            yield term


def _is_filler(item: str) -> bool:
    tag = " ".join(item.lower().replace("_", " ").split())
    return not any(map(str.isalpha, tag)) or tag in words("meta tags")


def _is_thing(phrase: str) -> bool:
    return singular(phrase.lower()) in things()


@lru_cache(8)
def _invented(ignore: frozenset[str]) -> re.Pattern[str]:
    own = (term for term in ignore if term.isalnum() and not is_english(term))
    choices = "|".join(map(re.escape, sorted({*words("subject words"), *own})))
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)
