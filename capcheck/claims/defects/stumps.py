"""Text that stops mid-sentence. A missing full stop alone does not show that: people omit it."""

import re
from collections.abc import Iterator

from capcheck.claims.defects.text import WORD, Cut, Text, names_a_thing
from capcheck.claims.english.tag_lists import is_tag_list
from capcheck.claims.language import is_foreign
from capcheck.claims.lexicon import is_english, singular, things, usual_tag, words
from capcheck.claims.radiology.recognition import is_report

DEFECT = "cut_off"
# A person may put a stop between two short sentences and none after them. A caption with more
# sentences or more characters than that, and stops throughout, did not mean to end without one.
MOST_SENTENCES, MOST_CHARS = 2, 120
FEWEST_WORDS = 3
TAIL_CHARS = 200
# Captions of photos have few words that a newspaper would not use.
RARE_SHARE = 0.08

_NEVER_LAST = frozenset(
    WORD.findall(
        "a an the and or but its their whose which whereas because although while than very"
        " including"
        " featuring depicting containing suggesting creating depicts"
        " conveys suggests includes evokes showcases"
    )
)
# These end a phrase such as "toys to play with" or "what it is".
_SELDOM_LAST = frozenset(WORD.findall("of with to from into onto at for as is are has wearing"))
_PLACES = frozenset(WORD.findall("in on near beside under next atop against"))
_POSTURES = frozenset(
    WORD.findall("standing sitting lying laying resting placed positioned located")
)
_SIZES = frozenset(WORD.findall("large small big tall young beautiful huge tiny long"))
_STRANDS = re.compile(r"\b(?:to|be|being|been|what|where|who|how|that|which|as|it|he|she|they)\b")
_ELLIPSIS = re.compile(r"(?:\.\.\.|\u2026)$")
_NOTICE = re.compile(
    r"(?i)[\[(<](?:\.\.\.|\u2026|(?:\w+ )?truncated[^\[\]()]{0,30}|cut off)[\])>]$"
)
_STOP = re.compile(r"[.!?\u3002\uff01\uff1f\u0964\u061f][\"'\u201d\u2019)\]*_ ]{0,4}$")
_ITEM = re.compile(r"[-*\u2022+] |\d{1,2}[.)] |\*{0,2}[A-Z][\w /&-]{0,30}\*{0,2}:")
_BARE_HEADING = re.compile(
    r"[-*\u2022]|\d{1,2}\.|#+ .*|.*:\*{0,2}|(?:[-*\u2022] +|\d{1,2}\. +)?\*\*[^*]*\*{0,2}"
)
# Credits, links and hashtags follow a caption with no stop of their own.
_APPENDIX = re.compile(
    r"(?i)[#@\xa9|=]|https?:|www\.|--\w|\b(?:credit|courtesy|copyright|getty|reuters|shutterstock"
    r"|alamy"
    r"|stock (?:photo|image)|(?:photo|photograph|image|picture|art)(?::| by| via)|source:|pmid"
    r"|doi:|shot on)"
)
_OPEN = re.compile(r"(?:^|\s)(?:[\"\u201c][^\"\u201d]*|\([^()]*)$")


def stump(text: Text) -> Iterator[Cut]:
    raw = text.raw
    tail = raw[-TAIL_CHARS:]
    if notice := tail[-1] in "])>" and _NOTICE.search(tail):
        yield Cut(DEFECT, len(raw) - len(notice[0]), len(raw))
        return
    start = text.sentences[-1][0]
    last = _ELLIPSIS.sub("", raw[start:]).rstrip()
    if start and _is_bare_heading(text, start, last):
        yield Cut(DEFECT, start, len(raw))
    elif not last or _STOP.search(last[-6:]):
        return
    elif _dangles(text, last) or (start and _breaks_habit(text, last)):
        yield Cut(
            DEFECT, start if start and not _is_lead(raw[:start]) else _whole_part(raw), len(raw)
        )


def _is_lead(before: str) -> bool:
    return len(before.split()) < FEWEST_WORDS


def _is_bare_heading(text: Text, start: int, last: str) -> bool:
    """A heading or a bullet with nothing under it."""
    if text.raw[start - 1] != "\n" or not _BARE_HEADING.fullmatch(last):
        return False
    return not (last.endswith("**") and last.count(" ") > 3 and ":" not in last[-3:])


def _dangles(text: Text, last: str) -> bool:
    """Whether no English sentence could end so."""
    tail = last[-TAIL_CHARS:]
    tokens = tail.split()[-5:]
    final, before = tokens[-1], [token.lower() for token in tokens[:-1]]
    if len(text.raw.split(maxsplit=FEWEST_WORDS)) <= FEWEST_WORDS:
        return False
    if ('"' in tail or "(" in tail or "\u201c" in tail) and _OPEN.search(tail):
        is_open = text.raw.count('"') % 2 or text.raw.count("(") > text.raw.count(")")
        if (is_open or "\u201c" in tail) and not final.endswith(("(", "'")):
            return True
    if not final.islower() and (before or not final.istitle()):
        return False  # As in "vitamin A", or a sign's words.
    if before and before[-1].endswith(",") and text.raw.count(",") > text.raw.count(" ") / 3:
        return False
    word = final.lower()
    if word in _SELDOM_LAST:
        dangles = not _is_stranded(word, before)
    elif word in _PLACES:
        dangles = bool(before) and before[-1] in _POSTURES and not _STRANDS.search(" ".join(before))
    elif word.endswith(","):
        # A list of tags often ends in a comma, and people mistype one for a full stop.
        is_listing = tail.count(",") > 1 and " and " not in tail.partition(",")[2]
        dangles = is_listing and text.raw[0].isupper() and not is_tag_list(text.raw, set())
    elif before[-1:] in (["a"], ["an"]) and word not in things():
        is_quality = usual_tag(word) == "JJ" and word.endswith(("y", "ful", "ous", "ish"))
        dangles = is_quality or word in _SIZES or word in words("colours", "shades", "materials")
    else:
        dangles = word in _NEVER_LAST and before[-1:] not in (["letter"], ["word"])
    return dangles and not is_foreign(text.raw, set())


def _is_stranded(word: str, before: list[str]) -> bool:
    if not before or before[-1] in ("next", "close", "filled", "surrounded", "covered", "adorned"):
        return False
    if word == "of":
        return before[-1] in ("made", "out", "care")
    if word in ("is", "are", "has", "wearing"):
        return bool(_STRANDS.search(" ".join(before[-3:]))) and before[-1] not in ("that", "which")
    return bool(_STRANDS.search(" ".join(before[-3:]))) or usual_tag(before[-1]).startswith("VB")


def _breaks_habit(text: Text, last: str) -> bool:
    """Whether the writer ends sentences with a stop, and this one is a sentence like the others."""
    raw, earlier = text.raw, [text.raw[start:end] for start, end in text.sentences[:-1]]
    if not (last[-1].isalnum() or last[-1] in ",;:-'\u2014\uff0c\u3001") or _APPENDIX.search(last):
        return False
    line = raw[raw.rfind("\n") + 1 :]
    if _ITEM.match(line.lstrip()):
        lines = (item.strip() for item in raw.splitlines()[:-1])
        items = [item for item in lines if _ITEM.match(item) and not _BARE_HEADING.fullmatch(item)]
        earlier = items if items or line.strip().startswith(last) else earlier
    if not earlier or not _STOP.search(earlier[-1].rstrip()[-6:]) or last[0].islower():
        return False
    # Tags often follow a line of prose.
    if last.count(",") >= 2 and 3 * last.count(",") >= last.count(" ") and " the " not in last:
        return False
    sentences = 1 + sum(sentence.count(" ") > 1 or not sentence.isascii() for sentence in earlier)
    is_long = sentences > MOST_SENTENCES or len(raw) > MOST_CHARS
    return (is_long and not _is_technical(raw)) or not _could_end(last)


def _is_technical(raw: str) -> bool:
    """Clinicians often leave the last stop out, even of a long note."""
    said = [word.lower() for word in WORD.findall(raw) if word.isascii()]
    rare = sum(not usual_tag(word) and singular(word) not in things() for word in said)
    return is_report(raw) or (rare > RARE_SHARE * len(said) and not is_foreign(raw, set()))


def _could_end(last: str) -> bool:
    word = last.split()[-1].lower()
    if last[-1] in ",;:-\uff0c\u3001" or word in words("det", "conj", "be", "aux", "clause"):
        return False
    if word in _SELDOM_LAST or word in ("near", "beside", "atop", "towards", "toward", "between"):
        return False
    if len(last) < TAIL_CHARS and last.endswith(word) and word.isascii() and word.isalpha():
        follows_article = last.lower().split()[-2:-1] in (["a"], ["an"], ["the"])
        is_quality = usual_tag(word) == "JJ" and word not in things()
        return not (follows_article and is_quality) and (
            len(word) > 5 or is_english(word) or is_foreign(last, set())
        )
    return True


def _whole_part(raw: str) -> int:
    """Where a lone sentence last had a whole phrase: after a thing that a small word follows."""
    small = words("prep", "conj", "be", "clause", "aux") | {"to"}
    tokens = list(re.finditer(r"\S+", raw))
    for index in reversed(range(1, len(tokens) - 1)):
        word, following = tokens[index][0], tokens[index + 1][0].lower().rstrip(".\u2026")
        is_joint = word.endswith(",") or following in small or following.endswith(("ing", "ed"))
        is_noun = names_a_thing(word) or usual_tag(word.rstrip(",")) in ("NN", "NNS", "NNP")
        if is_joint and is_noun and following != "of":
            return tokens[index].start() + len(word.rstrip(","))
    return 0
