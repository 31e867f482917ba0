"""Captions that are lists of tags, as used to train image generators."""

import re

from capcheck.core.types import Claim, ParsedCaption, Span
from capcheck.detectors.claims import lexicon
from capcheck.detectors.claims.language import is_foreign
from capcheck.detectors.claims.lexicon import is_english, singular, usual_tag, words

_ITEM = re.compile(r"[^,\n\uff0c]+")
_NETWORK = re.compile(r"<[^<>]{0,200}>")
_BOORU = re.compile(r"(?<!\w)\d\+?(?:girl|boy|other)s?\b|[a-z]_[a-z]|:\d\.\d+\)", re.I)
# A tag's own words, without its brackets, weight or "_(qualifier)".
_TAG = re.compile(r"[^\W_](?:[\w'+\- ]*[^\W_])?")
_COUNT = re.compile(r"^(?:\d+\+? ?(?=girl|boy)|(?:\d+|an?|the|multiple|two|three|four) )")
MAX_TAG_WORDS = 4


def is_tag_list(caption: str, ignored: set[int]) -> bool:
    items = [item.lower().split() for item in _ITEM.findall(caption) if not item.isspace()]
    if not items or ("," not in caption and len(items) > 1):
        return False
    marked = _BOORU.search(caption) or any(" ".join(item) in words("meta tags") for item in items)
    wordy = sum(len(item) > MAX_TAG_WORDS or _reads_as_prose(item) for item in items)
    if marked:
        return 2 * wordy < len(items)
    if len(items) == 2:
        is_list = not wordy and max(map(len, items)) <= 2 and not caption.rstrip().endswith(".")
    else:
        is_list = len(items) > 2 and 5 * wordy <= len(items) and items[-1][0] not in ("and", "or")
    return is_list and not is_foreign(caption, ignored)


def _reads_as_prose(item: list[str]) -> bool:
    grammar = words("english markers")
    return item[0] == "a" or any(word in grammar or word.endswith(".") for word in item[:-1])


def parse_tags(caption: str, ignored: set[int]) -> ParsedCaption:
    claims = []
    plain = _NETWORK.sub(lambda match: "," * len(match[0]), caption)
    for item in _ITEM.finditer(plain):
        tag = _TAG.search(plain, *item.span())
        if tag and (span := _without_subject_word(tag, ignored)):
            text = caption[span[0] : span[1]]
            if concept := _concept(text):
                claims.append(Claim(text, *span, concept, "tag"))
    spans = tuple((claim.start, claim.end) for claim in claims)
    return ParsedCaption("tags", spans, tuple(claims))


def _without_subject_word(tag: re.Match[str], ignored: set[int]) -> Span | None:
    """Gives "woman" of "ohwx woman", and nothing of a name such as "hatsune_miku"."""
    if tag[0].lower().replace("_", " ") in words("meta tags"):
        return None
    start, end = tag.span()
    first, space, rest = tag[0].partition(" ")
    if space and (start in ignored or not _is_ordinary(first.lower().replace("_", "-"))):
        start = end - len(rest.lstrip())
    return (start, end) if ignored.isdisjoint(range(start, end)) else None


def _is_ordinary(word: str) -> bool:
    word = _COUNT.sub("", word + " ").strip().removesuffix("'s")
    if not word or word in words("tag words"):
        return True
    is_name = usual_tag(word.title()).startswith("NNP") and not usual_tag(word)
    return is_english(word) and (not is_name or singular(word) in lexicon.things())


def _concept(text: str) -> str | None:
    tag = " ".join(text.lower().replace("_", " ").split())
    parts = _COUNT.sub("", tag).split()
    if not parts or tag in words("meta tags") or not all(map(_is_ordinary, parts)):
        return None
    if parts[0] in ("no", "not", "without", "by") or not words("meta words").isdisjoint(parts):
        return None
    concept = " ".join(parts)
    if concept not in lexicon.things():
        concept = " ".join([*parts[:-1], singular(parts[-1])])
    is_abstract = concept in words("abstract", "generic") and concept not in words("tag words")
    return None if is_abstract or len(concept) < 2 or concept.isdigit() else concept
