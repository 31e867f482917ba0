"""Captions that are lists of tags, as used to train image generators."""

import re

from capcheck.claims.english.markdown import after_bullet, labels
from capcheck.claims.english.prose import passage_claims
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
from capcheck.claims.sentences import split_sentences, trimmed
from capcheck.core.types import Claim, ParsedCaption, Span

ITEM = re.compile(r"[^,|\n\uff0c]+")
_LINE = re.compile(r"(?:[^|\n]|(?<!\|)\|(?!\|))+")
# A network's name, as in <lora:x:0.8>, and a label, as in "Tags: cat".
_ITEM_OR_SKIPPED = re.compile(r"(?P<skipped><[^<>]{0,200}>|^[A-Z]\w{1,20}: )|[^,|<\n\uff0c]+", re.M)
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
    items = [item.lower().split() for item in ITEM.findall(caption) if not item.isspace()]
    if not items or ("," not in caption and "|||" not in caption and len(items) > 1):
        return False
    wordy = sum(map(_is_wordy, items))
    if _is_marked(caption, items):
        return 2 * wordy < len(items)
    if caption.rstrip().endswith((".", "!", "?")) and not caption.islower():
        return False
    if len(items) == 2:
        is_list = not wordy and max(map(len, items)) <= 2 and usual_tag(items[0][-1]) != "JJ"
    else:
        is_list = len(items) > 2 and 5 * wordy <= len(items) and items[-1][0] not in ("and", "or")
    return is_list and not is_foreign(caption, ignored)


def _is_marked(text: str, items: list[list[str]]) -> bool:
    return bool(_BOORU.search(text)) or any(" ".join(item) in words("meta tags") for item in items)


def _is_wordy(item: list[str]) -> bool:
    if len(item) > MAX_TAG_WORDS:
        return True
    grammar = words("english markers")
    return item[0] == "a" or any(word in grammar or word.endswith(".") for word in item[:-1])


def mixed_parts(caption: str) -> list[tuple[Span, bool]]:
    """The runs of tags (True) and the sentences of a caption that has both, or else nothing."""
    parts: list[tuple[Span, bool]] = []
    for line in _LINE.finditer(caption) if "," in caption else ():
        for first, last in split_sentences(line[0]):
            start, end = line.start() + first, line.start() + last
            (opening, previous), was_tags = parts[-1] if parts else ((0, 0), True)
            is_wrapped = caption[previous:start].strip(" \r") == "\n" and caption[start].islower()
            if is_wrapped and not was_tags and caption[previous - 1] not in ".!?:":
                parts[-1] = (opening, end), False
            else:
                parts.append(((start, end), _is_only_tags(caption[start:end])))
    if not any(is_tags for _, is_tags in parts):
        return []
    prose = (caption[start:end] for (start, end), is_tags in parts if not is_tags)
    return parts if any(map(_holds_a_sentence, prose)) else []


def _is_only_tags(text: str) -> bool:
    """Stricter than for a whole caption, as a sentence among others may be a bare list."""
    if "," not in text or after_bullet(text):
        return False
    items = [item.lower().split() for item in ITEM.findall(text) if not item.isspace()]
    is_plain = len(items) > 2 and not any(map(_is_wordy, items))
    return (is_plain or _is_marked(text, items)) and not labels(text) and is_tag_list(text, set())


def _holds_a_sentence(text: str) -> bool:
    is_long = any(len(item.split()) > MAX_TAG_WORDS for item in ITEM.findall(text))
    return (is_long or text.endswith((".", "!"))) and not is_tag_list(text, set())


def parse_tags(caption: str, part: Span, ignored: set[int]) -> ParsedCaption:
    spans: list[Span] = []
    claims: list[Claim] = []
    for item in _ITEM_OR_SKIPPED.finditer(caption, *part):
        tag = None if item["skipped"] else _TAG.search(caption, *item.span())
        if not tag:
            continue
        is_long = len(tag[0]) > MAX_TAG_CHARS or len(tag[0].split()) > MAX_TAG_WORDS
        if is_long or _MEDIUM.search(tag[0]):
            span = trimmed(caption, *item.span())
            found = passage_claims(caption, [span], ignored)
        else:
            span = _without_subject_word(tag, ignored)
            text = caption[span[0] : span[1]]
            found = [Claim(text, *span, concept, "tag")] if (concept := _concept(text)) else []
        spans += [span] if found else []
        claims += found
    return ParsedCaption("tags", tuple(spans), tuple(claims))


def _without_subject_word(tag: re.Match[str], ignored: set[int]) -> Span:
    """Gives "red scarf" of "m4rk red scarf", and an empty span for a tag not to be checked."""
    start, end = tag.span()
    if tag[0].lower().replace("_", " ") in words("meta tags"):
        return end, end
    first, space, rest = tag[0].partition(" ")
    if space and (start in ignored or not _is_ordinary(first.lower().replace("_", "-"))):
        start = end - len(rest.lstrip())
        if singular(rest.strip().lower()) in things():  # a trigger's class word: "m4rk man"
            return end, end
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
