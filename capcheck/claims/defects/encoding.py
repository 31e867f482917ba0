"""Characters that were decoded wrongly, or never decoded."""

import html
import re
from collections.abc import Iterator

import ftfy
from ftfy.badness import is_bad

from capcheck.claims.defects.text import Cut, Text

DEFECT = "bad_encoding"
# With more of its characters lost than this, what is left of a caption cannot be trusted.
MOST_LOST = 0.2

_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|(?:\\x[0-9a-fA-F]{2})+|\\[nrt"'/\\]""")
_SPACES = {"n": "\n", "r": "", "t": " "}
# Outside a string, "\n" may be a Windows path, and "\(" is how tag lists write a bracket.
_STRAY_ESCAPE = re.compile(
    r"""\\(?:u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|"|'[a-z]|n[^a-z]|(?<=[.,]\\)n)"""
)
_ENTITY = re.compile(r"&(?:[a-zA-Z]{2,8}|#\d{2,6}|#x[0-9a-fA-F]{2,5});")
_SUSPECT = re.compile(r"[\\&%?\x00-\x08\x0e-\x1f\x7f]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_LOST = re.compile(
    r"(?:[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff\ufffd]"
    r"|\xef\xbb\xbf|\xef\xbf\xbd|\xe2\u20ac|\xff\xfe|\u951f\u65a4\u62f7)+"
)
_QUESTION_MARKS = re.compile(r"(?<![\w?!])\?{3,}|(?<=[a-z])\?+(?=(?:s|t|re|ll|ve)\b)")


def garbled(text: Text) -> Iterator[Cut]:
    raw = text.raw
    if raw.isascii() and not _SUSPECT.search(raw):
        return
    if "\\" in raw and _STRAY_ESCAPE.search(raw):
        yield from unescaped(DEFECT, raw, 0, len(raw))
    elif cuts := [*_entities(raw), *_mojibake(raw)]:
        yield from cuts
    else:
        lost = list(_LOST.finditer(raw))
        lost += _QUESTION_MARKS.finditer(text.unquoted) if "?" in raw else ()
        if sum(len(match[0].strip("\0")) for match in lost) > MOST_LOST * len(raw):
            yield text.all_of(DEFECT)
        else:
            yield from (_without_lost(text, match) for match in lost)


def unescaped(defect: str, raw: str, start: int, end: int) -> Iterator[Cut]:
    """Decodes the escapes of a JSON or Python string."""
    for escape in _ESCAPE.finditer(raw, start, end):
        kind = escape[0][1]
        if kind in "ux":
            data = bytes.fromhex(escape[0].replace("\\" + kind, ""))
            codec = "utf-16-be" if kind == "u" else "utf-8" if len(data) > 1 else "latin-1"
            yield Cut(defect, *escape.span(), data.decode(codec, "replace"))
        else:
            yield Cut(defect, *escape.span(), _SPACES.get(kind, kind))


def _entities(raw: str) -> Iterator[Cut]:
    if raw.count("%20") > raw.count(" ") and "/" not in raw:
        yield from (Cut(DEFECT, *space.span(), " ") for space in re.finditer("%20", raw))
    for entity in _ENTITY.finditer(raw):
        if len(new := html.unescape(entity[0])) == 1:
            yield Cut(DEFECT, *entity.span(), new.replace("\xa0", " "))


def _mojibake(raw: str) -> Iterator[Cut]:
    """Run by run, so that the words between keep their places."""
    if raw.isascii() or not is_bad(raw):
        return
    for run in _NOT_ASCII.finditer(raw):
        # ftfy judges a run by its neighbours, and a space may be the second half of a letter.
        before, after = raw[max(run.start() - 1, 0) : run.start()], raw[run.end() : run.end() + 1]
        new = ftfy.fix_encoding(before + run[0] + after).removeprefix(before).removesuffix(after)
        if len(new) < len(run[0]):
            yield Cut(DEFECT, *run.span(), new)


def _without_lost(text: Text, lost: re.Match[str]) -> Cut:
    start, end = lost.span()
    if start and re.match(r"[a-z]", text.raw[start - 1]) and "\0" not in lost[0]:
        is_apostrophe = re.match(r"(?:s|t|re|ll|ve)\b", text.raw[end : end + 3])
        return Cut(DEFECT, start, end, "'" if is_apostrophe else "")
    if "\0" in lost[0]:
        return Cut(DEFECT, start, end)
    if start and text.raw[start - 1] in ".,:;" and text.raw[end : end + 1].isalnum():
        return Cut(DEFECT, start, end, " ")
    return text.without(DEFECT, start, end)
