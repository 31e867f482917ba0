"""Captions that are lists of tags, as used to train image generators."""

import re

from capcheck.claims.english.prose import prose_claims
from capcheck.claims.language import is_foreign
from capcheck.claims.lexicon import (
    is_concrete,
    is_english,
    is_name,
    singular,
    things,
    usual_tag,
    words,
)
from capcheck.claims.sentences import trimmed
from capcheck.core.types import Claim, ParsedCaption, Span

_ITEM = re.compile(r"[^,\n\uff0c]+")
_NETWORK = re.compile(r"<[^<>]{0,200}>")
_BOORU = re.compile(r"(?<!\w)\d\+?(?:girl|boy|other)s?\b|[a-z]_[a-z]|:\d\.\d+\)", re.I)
# A tag's own words, without its brackets, weight or "_(qualifier)".
_TAG = re.compile(r"[^\W_](?:[\w'+\- ]*[^\W_])?")
_COUNT = re.compile(r"^(?:\d+\+? ?(?=girl|boy)|(?:\d+|an?|the|multiple|two|three|four) )")
_MEDIUM = re.compile(r"\b(?:photo|photograph|picture|image|portrait|painting|drawing) of ", re.I)
_ABSTRACT = re.compile(r"..(?:[ts]ion|ness|ity|ism|[ae]nce)$")
# A longer item in a tag list is read as prose.
MAX_TAG_WORDS = 4
MAX_TAG_CHARS = 60


def is_tag_list(caption: str, ignored: set[int]) -> bool:
    items = [item.lower().split() for item in _ITEM.findall(caption) if not item.isspace()]
    if not items or ("," not in caption and len(items) > 1):
        return False
    marked = _BOORU.search(caption) or any(" ".join(item) in words("meta tags") for item in items)
    wordy = sum(len(item) > MAX_TAG_WORDS or _reads_as_prose(item) for item in items)
    if marked:
        return 2 * wordy < len(items)
    if caption.rstrip().endswith((".", "!", "?")) and not caption.islower():
        return False
    if len(items) == 2:
        is_list = not wordy and max(map(len, items)) <= 2 and usual_tag(items[0][-1]) != "JJ"
    else:
        is_list = len(items) > 2 and 5 * wordy <= len(items) and items[-1][0] not in ("and", "or")
    return is_list and not is_foreign(caption, ignored)


def _reads_as_prose(item: list[str]) -> bool:
    grammar = words("english markers")
    return item[0] == "a" or any(word in grammar or word.endswith(".") for word in item[:-1])


def parse_tags(caption: str, ignored: set[int]) -> ParsedCaption:
    spans: list[Span] = []
    claims: list[Claim] = []
    plain = _NETWORK.sub(lambda match: "," * len(match[0]), caption)
    for item in _ITEM.finditer(plain):
        tag = _TAG.search(plain, *item.span())
        if not tag:
            continue
        is_long = len(tag[0]) > MAX_TAG_CHARS or len(tag[0].split()) > MAX_TAG_WORDS
        if is_long or _MEDIUM.search(tag[0]):
            span = trimmed(caption, *item.span())
            found = list(prose_claims(caption, span, ignored, cut_off=False))
        else:
            span = _without_subject_word(tag, ignored)
            text = caption[span[0] : span[1]]
            found = [Claim(text, *span, concept, "tag")] if (concept := _concept(text)) else []
        spans += [span] if found else []
        claims += found
    return ParsedCaption("tags", tuple(spans), tuple(claims))


def _without_subject_word(tag: re.Match[str], ignored: set[int]) -> Span:
    """Gives "woman" of "ohwx woman", and an empty span for a tag that is not to be checked."""
    start, end = tag.span()
    if tag[0].lower().replace("_", " ") in words("meta tags"):
        return end, end
    first, space, rest = tag[0].partition(" ")
    if space and (start in ignored or not _is_ordinary(first.lower().replace("_", "-"))):
        start = end - len(rest.lstrip())
    return (start, end) if ignored.isdisjoint(range(start, end)) else (end, end)


def _is_ordinary(word: str) -> bool:
    word = _COUNT.sub("", word + " ").strip().removesuffix("'s")
    return not word or word in words("tag words") or (is_english(word) and not is_name(word))


def _concept(text: str) -> str | None:
    tag = " ".join(text.lower().replace("_", " ").split())
    parts = _COUNT.sub("", tag).split()
    if not parts or tag in words("meta tags") or not all(map(_is_ordinary, parts)):
        return None
    if parts[0] in ("no", "not", "without", "by") or not words("meta words").isdisjoint(parts):
        return None
    concept = " ".join(parts)
    if concept in things() or concept in words("tag words"):
        return concept
    last = singular(parts[-1])
    if last not in things() and last not in words("tag words"):
        is_opinion = len(parts) == 1 and usual_tag(last)[:2] in ("JJ", "RB", "")
        is_vague = last in words("abstract", "generic", "pictures") or _ABSTRACT.search(last)
        if is_vague or len(last) < 2 or (is_opinion and not is_concrete(last)):
            return None
    return " ".join([*parts[:-1], last])
