"""JSON, code fences, markup, quotes and labels around a caption."""

import re
from collections.abc import Iterator
from itertools import pairwise

from capcheck.claims.defects.encoding import unescaped
from capcheck.claims.defects.text import Cut, Text
from capcheck.core.types import Span

DEFECT = "wrapper"

# JSON, or an object as Python prints it. It is scanned and not parsed, as it may be cut short.
_DATA = re.compile(
    r"""(?:json\s*)?(?:[\[(]\s*)*+(?:\{\s*(?:["']|\w+\s*:\s*["'])|(?<=[\[\n ])["']"""
    r"""|[A-Z]\w{2,40}\((?=\w+=)(?!host)|(?:content|text|caption) ?= ?["']"""
    r"""|["']\w{1,30}["']: ?["'])|b["']|\(["'](?=.*,\)$)"""
)
_STRING = re.compile(
    r"""(?:\b(?P<name>\w{1,40})(?: ?= ?|: ?)\[?)?(?P<mark>["'])"""
    r"""(?P<body>(?:\\.|(?!(?P=mark)\s{0,40}+(?:[,:\])}]|$|\w{1,40}=)).)*+)"""
    r"""(?P<end>(?P=mark)(?P<key>\s*:)?)?""",
    re.S,
)
_CAPTION_KEY = re.compile(r"(?i)caption|descri|text|content|answer|response|output|result|^alt")
_ERROR_KEY = re.compile(
    r"""(?i)["'](?:errors?|error_\w+|block_?reason)["']\s*:\s*(?:[{1-9]|\[[^\]]|["']\w)"""
)
_FAULT_KEY = re.compile(r"(?i)^(?:detail|code|status_?code|finish_?reason)$")
_IDLE_KEY = re.compile(
    r"(?i)^(?:role|type|model|object|status|lang\w*|\w*(?:id|name|url|path|reason))$"
)

_FENCE = re.compile(r"(?:```|~~~)(?:[a-z]{1,12}(?=\s*[\n{\[]))?")
_ELEMENT = re.compile(
    r"(?i)</?(?:\w{0,20}(?:caption|description|answer)|response|output|result|summary|text"
    r"|alt(?:.text)?"
    r"|conclusion|final|p|div|span|br|b|i|em|strong|ul|li|h[1-6]|figure)(?: [^<>]{0,200})?/?>"
)
_IMAGE = re.compile(r"""!\[([^\]]+)\]\([^()]*\)$|<img [^<>]{0,300}?alt=["']([^"<>]+)["'][^<>]*>$""")
_PAIRS = (
    *((mark, mark) for mark in ('"""', "'''", '""', '"', "'", "**", "*", "__", "_", "`")),
    *zip("\u201c\u2018\xab\u300c\u201e[{(", "\u201d\u2019\xbb\u300d\u201c]})", strict=True),
    ("\\boxed{", "}"),
)
_LABEL = re.compile(
    r"(?i)[#*_>\[( ]{0,8}(?:(?:the|an?|my|final|short|long|brief|detailed|concise|suggested"
    r"|generated"
    r"|possible|revised|image|photo|picture|ai|model|one-sentence|descriptive)[ _-]){0,3}"
    r"(?:(?P<section>description|summary|(?:title|text|image)(?=:))|caption|(?-i:A)(?=: [A-Z])"
    r"|alt(?:[ _-]?text)?|answer|response|output|result)"
    r"(?: \d| \([^()\n]{1,30}\)| (?:of|for) th(?:e|is) (?:image|photo|picture))?"
    r"(?:[*_\])]{0,3}(?: is| would be)? ?[:\uff1a=][*_]{0,3}| [-\u2013\u2014] |\]"
    r"|[*_]{0,3} ?(?=\r?\n))"
)
_SECTION = re.compile(r"\n[#*\- ]{0,6}[A-Z][\w ]{1,30}\*{0,2}:")


def serialised(text: Text) -> Iterator[Cut]:
    raw = text.raw
    if not _DATA.match(raw) or (raw[0] in "[(" and re.search(r"[\])] \w[^\"']*$", raw[-200:])):
        return
    values, keys = _values(raw)
    named = [span for key, span in values if _CAPTION_KEY.search(key)]
    if _ERROR_KEY.search(raw) or (not named and any(map(_FAULT_KEY.match, keys))):
        yield text.all_of("error_message")
        return
    # With no field for the caption, as in {"subject": ..., "setting": ...}, all are part of it.
    spans = [max(named, key=lambda span: span[1] - span[0])] if named else [s for _, s in values]
    if not spans:
        yield text.all_of(DEFECT)
        return
    yield from text.around(DEFECT, spans[0][0], spans[-1][1])
    for (_, end), (start, _) in pairwise(spans):
        yield Cut(DEFECT, end, start, " " if raw[end - 1] in ".!?" else ", ")
    for span in spans:
        yield from unescaped(DEFECT, raw, *span)


def _values(raw: str) -> tuple[list[tuple[str, Span]], list[str]]:
    """The strings that may be caption, each with its key, and all the keys."""
    values, keys = [], [""]
    for string in _STRING.finditer(raw):
        if string["key"] or string["name"]:
            keys.append(string["body"] if string["key"] else string["name"])
        if not string["key"] and string["body"].strip() and not _IDLE_KEY.match(keys[-1][:40]):
            values.append((keys[-1][:40], string.span("body")))
    return values, keys


def enclosed(text: Text) -> Iterator[Cut]:
    raw = text.raw
    if image := _IMAGE.match(raw):
        yield from text.around(DEFECT, *image.span(image.lastindex or 0))
    elif fence := _FENCE.match(raw):
        yield from (Cut(DEFECT, *mark.span()) for mark in (fence, _FENCE.search(raw, 3)) if mark)
    elif raw.endswith("```") and raw.count("```") == 1:
        yield Cut(DEFECT, len(raw) - 3, len(raw))
    elif "<" in raw and (elements := list(_ELEMENT.finditer(text.unquoted))):
        yield from (Cut(DEFECT, *element.span(), _gap(raw, element)) for element in elements)
    elif raw.startswith("> ") and "\n" not in raw:
        yield Cut(DEFECT, 0, 1)
    elif not raw[0].isalnum():
        yield from _quoted(text)
    elif closing := re.search(r'"\s{0,4}\}$', raw[-8:]):
        yield Cut(DEFECT, len(raw) - len(closing[0]), len(raw))


def _gap(raw: str, element: re.Match[str]) -> str:
    if re.match(r"(?i)<(?:br|/p|/li|/div|/h\d)\b", element[0]):
        return "\n"
    return ""


def _quoted(text: Text) -> Iterator[Cut]:
    raw = text.raw
    for opening, closing in _PAIRS:
        if not raw.startswith(opening):
            continue
        start, end = len(opening), len(raw.removesuffix(".")) - len(closing)
        if (
            start <= end
            and raw.startswith(closing, end)
            and _is_one(raw[start:end], opening, closing)
        ):
            yield Cut(DEFECT, 0, start)
            yield Cut(DEFECT, end, end + len(closing))
            yield from unescaped(DEFECT, raw, start, end) if opening in "\"'" else ()
        elif opening in '"\u201c' and not re.search('["\u201d]', raw[1:]):
            yield Cut(DEFECT, 0, 1)
        return


def _is_one(inner: str, opening: str, closing: str) -> bool:
    """Not so in `"STOP" is painted above "GO"`, whose first mark closes before the end."""
    if opening in "[{(":
        # In a tag list, brackets give a weight or a choice.
        return closing not in inner and inner.count(" ") > 3 and not re.search(r"\||:\d", inner)
    if opening in ("*", "**", "_", "__"):
        return closing not in inner
    marks = f"{re.escape(opening)}|{re.escape(closing)}"
    first = re.search(rf"(?<!\w)(?:{marks})|(?:{marks})(?!\w)", inner)
    return not first or first.start() == 0 or inner[first.start() - 1] in " \\("


def labelled(text: Text) -> Iterator[Cut]:
    if not (label := _LABEL.match(text.raw)):
        return
    # "Description" is no wrapper as the heading of a page, or as one field of several.
    is_heading = text.raw[label.end() :].lstrip(" \r").startswith("\n") and text.raw[0] in "#*_"
    if not label["section"] or not (is_heading or _SECTION.search(text.raw, label.end())):
        yield Cut(DEFECT, 0, label.end())
