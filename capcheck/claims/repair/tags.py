"""Cuts the false tags out of a list, and keeps the brackets and weights of the others."""

import re

from capcheck.claims.english.tag_lists import ITEM
from capcheck.claims.repair.mentions import Edit, Mention, within
from capcheck.claims.repair.sentence import Repaired, repair_sentence

# A closing bracket carries its group's weight.
_BRACKET = re.compile(r"(?<!\\)(?:[(\[{]|(?::\d*\.?\d+)?[)\]}])")


def repair_tags(text: str, mentions: list[Mention]) -> Repaired:
    if torn := [m for m in mentions if m.false and not ITEM.fullmatch(text, m.start, m.end)]:
        return None, [], [Edit("sentence", torn[0].concept, text)]  # No one item holds the claim.
    body = text.rstrip().removesuffix(".")
    result, opened, gaps = "", "", []
    edits: list[Edit] = []
    left: list[Mention] = []
    previous = 0
    for item in ITEM.finditer(body):
        if item[0].isspace():
            continue
        start, end = item.end() - len(item[0].lstrip()), item.start() + len(item[0].rstrip())
        gaps.append(body[previous:start])
        previous = end
        kept, standing, made = _repair_item(body[start:end], within(mentions, start, end))
        left += standing
        edits += made
        if kept is not None:
            # A bar or a new line parts groups of tags, and outlasts the tag after it.
            gap = max(reversed(gaps), key=lambda gap: ("|" in gap, gap.count("\n")))
            result += (gap if result else gaps[0]) + opened + kept
            opened, gaps = "", []
            continue
        opens, closes = _shared_brackets(body[start:end])
        opened += opens
        for closer in closes:
            result, opened = (result, opened[:-1]) if opened else (result + closer, "")
    return (result + body[previous:] + text[len(body) :] if result else None), left, edits


def _repair_item(item: str, mentions: list[Mention]) -> Repaired:
    """A word that shares its item with a false tag, such as an invented subject, stays."""
    if not any(mention.false for mention in mentions):
        return item, mentions, []
    if any(mention.kind != "tag" for mention in mentions):
        return repair_sentence(item, mentions)
    tag = mentions[0]
    rest = item[: tag.start].rstrip() + item[tag.end :]
    bare = re.sub(r"_?\\?\(\w[\w ]*\\?\)|:\d*\.?\d+", "", rest)
    if len(mentions) == 1 and re.search(r"[^\W_]", bare):
        return rest.lstrip(), [], [Edit("tag", tag.concept, item[tag.start : tag.end])]
    return None, [], [Edit("tag", tag.concept, item)]


def _shared_brackets(item: str) -> tuple[str, list[str]]:
    """The brackets that the item opens for later tags, and those that it closes for earlier."""
    opens, closes = "", []
    for bracket in _BRACKET.finditer(item):
        if bracket[0] in "([{":
            opens += bracket[0]
        elif opens:
            opens = opens[:-1]
        else:
            closes.append(bracket[0])
    return opens, closes
