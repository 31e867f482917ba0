"""File names, placeholders and program output that stand where a caption should."""

import re
from collections.abc import Iterator

from capcheck.claims.defects.text import Cut, Text

# No file name or placeholder is longer.
LONGEST = 300

_EXTENSION = (
    r"\.(?:jpe?g|png|gif|webp|bmp|tiff?|heic|avif|svg|dcm|dng|cr2|nef|raw|psd|txt|json|mp4)"
)
_FILE = re.compile(
    rf"(?i)(?:\w{{1,12}}: ?)?\S+{_EXTENSION}(?:\?\S*)?\.?"
    r"|(?:https?|s3|gs|file|ftp)://\S+|www\.\S+|(?:[\w.-]+/){2,}[\w.-]*\d"
    r"|(?:[a-z]:\\|\.{0,2}/\w+/)[^,]*"
    r"|_?(?:img|dsc[fn]?|dcim|pxl|mvimg|gopr|dji|image|photo|pic|picture|frame|scan|file|untitled|p"
    r"|screen ?shot|whatsapp image|[a-z]{0,12}stock|gettyimages|coco_[a-z]+)"
    r"(?:[ _#(-]{0,3}(?:wa)?\d++\)?(?:[ _.:-]{0,2}(?:at|[ap]m|copy|edited|hdr|n|o)\b)?[.:]?)+"
    r"|(?=\D*\d)[0-9a-f_-]{12,}(?:_[a-z])?|\d{5,}(?:[_-]\w+)?"
)
_SPACED_FILE = re.compile(rf"(?i)[^,\n]+{_EXTENSION}")
_FILE_FIRST = re.compile(rf"(?i)\S{{1,200}}{_EXTENSION}(?:#\d)?(?: ?[:,|\t\n]| - )")
_FILE_LAST = re.compile(rf"(?i)(?<=[.!?])\s+\S+{_EXTENSION}$")
_CITES_FILE = re.compile(
    r"(?i)\b(?:name[ds]?|called|says|showing|error|failed|for|reads|titled|file|as)$"
)
_SUBJECT = (
    r"(?:image|photo|picture|caption|description|alt(?:[ _-]?text)?|text|title|content|response)"
)
_PLACEHOLDER = re.compile(
    r"(?i)[\W_]*+(?:n/?a|nan|null|nil|none|undefined|unknown|untitled|empty|blank|missing|todo|tbd"
    r"|tba"
    r"|test|default|string|true|false|pending|processing|loading|thumbnail|img|x{3,}|object object"
    rf"|not (?:available|applicable|provided)|(?:\w+[ _])?placeholder(?:[ _]\w+)?|lorem ipsum.*"
    rf"|(?:(?:image|photo|generated|default|sample|empty)[ _])?{_SUBJECT}"
    r"(?:[ _](?:goes here|here|(?:not |un)available|not provided|missing|pending|coming soon))?"
    rf"|no (?:\w+ ){{0,2}}{_SUBJECT}(?: (?:is|was))?"
    r"(?: (?:available|provided|given|found|generated|yet))?(?: for this \w+)?"
    rf"|(?:insert|add|enter|your|type|put) (?:\w+ ){{0,2}}{_SUBJECT}(?: goes)?(?: here)?"
    r"|click (?:here )?to (?:enlarge|view|zoom)(?: \w+){0,3}"
    r"|(?:\w+ ){0,3}digital (?:still )?camera(?-i:(?<=A))"
    r")[\W_]*"
)
_NO_WORDS = re.compile(r"[!-/:-@\[-`{-~\s\u2010-\u2027]+|%s|<[\w. ]+ at 0x\w+>")
# Output that runs on for lines, none of which is caption.
_DUMP = re.compile(r"(?im)^(?:traceback \(most recent call|<!doctype|<html|<\?xml|data:image/\w+;)")


def stand_in(text: Text) -> Iterator[Cut]:
    raw = text.raw
    if ("<" in raw or "(most" in raw or ";base64" in raw) and (dump := _DUMP.search(raw)):
        yield Cut("file_name" if dump[0][0] in "dD" else "error_message", dump.start(), len(raw))
    elif len(raw) <= LONGEST and (_FILE.fullmatch(raw) or _is_spaced_file(raw)):
        yield text.all_of("file_name")
    elif len(raw) <= LONGEST and (_PLACEHOLDER.fullmatch(raw) or _NO_WORDS.fullmatch(raw)):
        yield text.all_of("placeholder")
    elif name := _FILE_FIRST.match(raw) or _last_file(raw):
        yield Cut("file_name", *name.span())


def _last_file(raw: str) -> re.Match[str] | None:
    return _FILE_LAST.search(raw, max(len(raw) - LONGEST, 0)) if "." in raw[-5:-1] else None


def _is_spaced_file(raw: str) -> bool:
    """As "Summer trip 2019 (3).jpg", but not "An icon on a desktop named cat.jpg"."""
    if "." not in raw[-5:] or not _SPACED_FILE.fullmatch(raw) or ". " in raw:
        return False
    return not _CITES_FILE.search(raw.rpartition(" ")[0])
