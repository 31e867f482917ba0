"""Finds the words that are said to be written in the picture."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from capcheck.claims.english.attachment import (
    REACH,
    is_worn,
    subject_before,
    thing_from,
    verbs_before,
)
from capcheck.claims.english.statement import Found, Statement
from capcheck.claims.english.tokens import MARGIN, Token
from capcheck.claims.lexicon import is_english, words
from capcheck.claims.sentences import QUOTE_MARKS

# With no quotation marks or capitals, more words than this may be a paraphrase.
MOST_PLAIN_WORDS = 3

_ENDS_WORDS = ("edge", "comma", "mark", "prep", "conj", "clause", "be", "ed", "ing")
_NOUN_LEADS = ("det", "number", "adj", "noun")
_TIME = re.compile(r"\W?\d\d?:\d\d")
_NUMBERED = re.compile(r"#\d+")


class Writing(NamedTuple):
    """Token positions."""

    cue: int
    """The first of the words that say it is written. `first` if they all follow."""
    first: int
    last: int


def is_quotation(caption: str, token: Token) -> bool:
    return token.tag == "name" and not token.word and caption[token.start] in QUOTE_MARKS


def writings(caption: str, tokens: list[Token]) -> Iterator[Writing]:
    previous: Writing | None = None
    at = MARGIN
    while at < len(tokens) - MARGIN:
        cue, last = _cue(tokens, at), None
        if is_quotation(caption, tokens[at]):
            if cue is None and previous and _goes_on(tokens, previous.last, at):
                cue = previous.cue
            is_written = _is_said_to_be_written(tokens, at) and not _is_a_name(caption, tokens, at)
            last = at if cue is not None or is_written else None
        elif cue is not None:
            last = _unquoted(caption, tokens, cue, at)
        elif _NUMBERED.fullmatch(caption, tokens[at].start, tokens[at].end):
            last = at if is_worn(tokens[at - 1]) or is_worn(tokens[at + 1]) else None
        elif _is_capitals(caption, tokens[at]) and not caption.isupper():
            last = _run(caption, tokens, at)
            is_written = _is_said_to_be_written(tokens, last) and _is_no_initialism(
                tokens, at, last
            )
            last = last if is_written else None
        if last is not None:
            previous = Writing(at if cue is None else cue, at, last)
            yield previous
        at = (last or at) + 1


def _cue(tokens: list[Token], at: int) -> int | None:
    """Where "reads:", "printed with the words" or "number" starts, if such words end here."""
    end = at - (tokens[at - 1].word in (",", ":"))
    end -= tokens[end - 1].word in ("is", "are") and tokens[end - 2].lemma in words("writing nouns")
    first = end
    if tokens[first - 1].lemma in words("writing nouns"):
        first -= 1
        while tokens[first - 1].tag in ("adj", "det") and end - first < REACH:
            first -= 1
    verb = first - 1 - (tokens[first - 1].word in ("with", "out", "as"))
    if tokens[verb].word in words("writing verbs") and tokens[verb - 1].tag != "det":
        return verb
    if tokens[first - 1].word == "for" and tokens[first - 2].head in words("bear writing"):
        return first - 1
    if tokens[end - 1].word in words("showing verbs") and first == end:
        bearers = (one for one in tokens[max(end - REACH // 2, 0) : end - 1] if one.tag == "noun")
        return end - 1 if any(one.head in words("show writing") for one in bearers) else None
    return first if first < end else None


def _goes_on(tokens: list[Token], previous: int, at: int) -> bool:
    """As in '"OPEN" in red and "24 HOURS" below it'."""
    joins = tokens[at - 1].word in ("and", ",", "then", "/", "above", "below", "over")
    is_next = (tokens[at - 2].word, tokens[at - 1].word) == ("followed", "by")
    return (joins or is_next) and not any(t.tag in ("be", "verb") for t in tokens[previous:at])


def _is_said_to_be_written(tokens: list[Token], last: int) -> bool:
    """As in 'a "STOP" sign', '"OPEN" is painted on it' and 'with "Joe" on it'."""
    at = last + 1
    while tokens[at].tag in ("noun", "adj") and at - last <= MARGIN:
        if tokens[at].head in words("bear writing"):
            return True
        at += 1
    at = last + 1
    while tokens[at].tag in ("be", "adv", "aux"):
        at += 1
    if tokens[at].word in words("written") or tokens[at].word == "appears":
        return True
    following = tokens[at + 1 : at + 6]
    if tokens[at].word == "in":
        return any(
            token.lemma in words("writing nouns") | {"font", "script"} for token in following
        )
    is_on_it = following[0].word in ("it", "its", "them") or following[1].word in ("front", "side")
    return tokens[at].word in ("on", "across") and is_on_it


def is_gesture(caption: str, token: Token) -> bool:
    text = caption[token.start + 1 : token.end - 1].lower().replace("-", " ")
    return is_quotation(caption, token) and text in words("gestures")


def _is_a_name(caption: str, tokens: list[Token], at: int) -> bool:
    """As in 'a "peace" sign', 'the "Apple" logo' and 'the "Mona Lisa" is displayed'."""
    text, after = caption[tokens[at].start + 1 : tokens[at].end - 1], tokens[at + 1]
    if after.lemma in ("sign", "symbol"):
        return is_gesture(caption, tokens[at])
    if after.lemma in ("logo", "emblem", "badge", "flag"):
        return not text.isupper()
    is_work = tokens[at - 1].word in ("the", "'s") and not text.isupper() and " " in text
    return after.tag in ("be", "ed") and (is_work or tokens[at + 2].word == "by")


def _is_no_initialism(tokens: list[Token], first: int, last: int) -> bool:
    """Not so "an LED sign" and "a desk with a PC on it"."""
    if first < last or tokens[last + 1].word in words("written"):
        return True
    is_word = is_english(tokens[first].word) and tokens[first].word not in words("initialisms")
    return is_word and (tokens[last + 1].tag == "noun" or tokens[first - 1].tag not in _NOUN_LEADS)


def _is_capitals(caption: str, token: Token) -> bool:
    return len(token.word) > 1 and caption[token.start : token.end].isupper()


def _run(caption: str, tokens: list[Token], first: int) -> int:
    """The last of the words from here that start with a capital or a digit."""
    last = first
    while (token := tokens[last + 1]).word and last - first < REACH:
        is_joint = token.word in ("&", "'s") or (
            token.word in "-:./" and tokens[last + 2].start == token.end and tokens[last + 2].word
        )
        if not is_joint and not (caption[token.start].isupper() or token.word[0].isdigit()):
            break
        last += 1
    return last


def _unquoted(caption: str, tokens: list[Token], cue: int, first: int) -> int | None:
    """The last token of the words after a cue, if they are what is written."""
    token, before = tokens[first], tokens[first - 1 - (tokens[first - 1].word == ":")]
    text = caption[token.start : token.end]
    if text[:1] == "#" or before.lemma in ("number", "numbered", "numeral", "digit"):
        return _run(caption, tokens, first) if text.lstrip("#")[:1].isdigit() else None
    is_vague = before.tag == "comma" or before.word in words("showing verbs")
    if not token.word[:1].isalnum() or is_vague:
        return None
    is_plain_cue = before.word in words("quoting")
    is_capitalised = text[0].isupper() and is_plain_cue and not caption.istitle()
    if not caption.isupper() and (_is_capitals(caption, token) or is_capitalised):
        return _run(caption, tokens, first)
    if text.isdigit() and is_plain_cue:
        return _run(caption, tokens, first)
    if before.word not in ("says", "say", "saying", "reads", "word", "words"):
        return None
    if before.lemma == "word" and tokens[first - 2].word != "the":
        return None
    if token.tag in (*_ENDS_WORDS[:-1], "to", "pron", "adv", "aux") or token.word in words(
        "det"
    ) - {"no"}:
        return None
    last = first
    while tokens[last + 1].tag not in _ENDS_WORDS or tokens[last].word == "no":
        last += 1
    ends = tokens[last + 1].tag == "edge" or tokens[last + 1].word in (".", ",", *words("written"))
    is_whole = ends or _is_said_to_be_written(tokens, last)
    return last if is_whole and last - first < MOST_PLAIN_WORDS and tokens[last].word else None


def asserted(said: Statement) -> list[Writing]:
    """Neither denied, guessed nor spoken. It needs no things, so that it can rule some out."""
    tokens = said.tokens
    has_cue = not said.words.isdisjoint(words("writing cues", "writing verbs", "written"))
    text = said.caption[tokens[MARGIN].start + 1 : tokens[-MARGIN - 1].end]
    if not has_cue and text.islower() and "#" not in text and QUOTE_MARKS.isdisjoint(text):
        return []
    return [
        one
        for one in writings(said.caption, tokens)
        if one.cue not in said.hidden
        and "or" not in (tokens[one.last + 1].word, tokens[one.first - 1].word)
        and not _is_unwritten(said, one)
    ]


def _is_unwritten(said: Statement, writing: Writing) -> bool:
    """What a person says or reads, what a clock says, a picture's title, and a translation."""
    tokens = said.tokens
    text = said.caption[tokens[writing.first].start : tokens[writing.last].end]
    if text[1:-1].isascii() and _is_translated(tokens, writing):
        return True
    cue = tokens[writing.cue].word
    at = verbs_before(tokens, writing.cue) - 1
    at -= tokens[at].word in ("that", "which", "who", "and", "while")
    at -= tokens[at].tag == "comma"
    source = tokens[at]
    if at in said.hidden and source.tag == "noun":  # 'no sign that reads "OPEN"'
        return True
    if cue.startswith(("say", "read", "stat")):
        is_dial = "digital" not in said.words and bool(_TIME.match(text))
        is_time = source.head in ("clock", "watch") and (
            is_dial or bool(tokens[writing.first].word)
        )
        is_said = source.animate or source.word in ("he", "she", "they", "i", "you", "we", "to")
        return (
            is_time or is_said or (tokens[at + 1].word in ("and", "while") and source.tag == "ing")
        )
    is_named = cue in ("titled", "entitled", "captioned")
    return is_named and source.lemma in words("pictures") | {"scene", "sculpture", "statue"}


def _is_translated(tokens: list[Token], writing: Writing) -> bool:
    """As in 'reads "Welcome" in Japanese', where no such letters are in the picture."""
    near = {
        token.word for token in tokens[max(writing.cue - MARGIN, 0) : writing.last + MARGIN + 1]
    }
    scripts = (
        at
        for at in range(max(writing.cue - MARGIN, 1), writing.last + MARGIN + 1)
        if tokens[at].word in words("other scripts")
    )
    return "english" not in near and any(
        tokens[at - 1].word == "in"
        or tokens[at + 1].lemma in words("writing nouns") | {"character"}
        for at in scripts
    )


def find(said: Statement, written: list[Writing]) -> Iterator[Found]:
    tokens = said.tokens
    for cue, first, last in written:
        text = said.caption[tokens[first].start : tokens[last].end]
        if is_quotation(said.caption, tokens[first]):
            text = text[1:-1]
        if not any(map(str.isalnum, text)):
            continue
        link = cue - (tokens[cue - 1].word in ("with", "has"))
        noun = link - 1 if link - 1 in said.things else subject_before(said, link, nearest=True)
        if cue == first:
            carriers = (at for at in said.things if said.things[at].phrase.first == last + 1)
            noun = next(carriers, noun)
        if noun is None and tokens[last + 1].tag in ("be", "ed"):
            on = (at for at in range(last + 1, last + 1 + MARGIN) if tokens[at].word == "on")
            noun = thing_from(said, next(on, last) + 1)
        subject = said.things[noun].concept if noun is not None else None
        yield Found(first, last, subject, text.strip(" *").rstrip(",.").lstrip("#") or text)
