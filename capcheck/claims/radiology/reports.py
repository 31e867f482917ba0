"""Radiology reports and case notes: only the findings can be checked against pixels."""

import re
from collections.abc import Iterator
from functools import cache

from capcheck.claims.lexicon import singular, words
from capcheck.claims.sentences import split_sentences, trimmed
from capcheck.core.types import Claim, ParsedCaption, Span

_WORD = re.compile(r"[^\W_]+|[,;:()]")
_SIDES = {"left": "left", "right": "right", "bilateral": "bilateral", "both": "bilateral"}
_SIDES |= dict.fromkeys(("bilaterally", "bibasilar", "bibasal"), "bilateral")
_SIDES |= dict.fromkeys(("lul", "lll"), "left") | dict.fromkeys(("rul", "rml", "rll"), "right")
# How many words may lie between a finding and the side or the verdict that goes with it.
NEARBY = 8
# One word that only radiologists use makes a report, and so do three that any doctor uses.
REPORT_WEIGHT = 3


@cache
def _any_of(*lists: str) -> re.Pattern[str]:
    entries = sorted(words(*lists), key=lambda entry: (-len(entry), entry))
    choices = "|".join(re.escape(entry).replace(r"\ ", "[ -]") for entry in entries)
    choices = choices.replace("y|", "(?:y|ies)|")
    return re.compile(rf"\b(?:{choices})(?:e?s)?\b", re.IGNORECASE)


@cache
def _finding() -> re.Pattern[str]:
    """A listed finding, or a word with the ending of a disease, as "appendicitis" has."""
    endings = "|".join(sorted(words("disease endings")))
    others = "|".join(sorted(words("no diseases")))
    disease = rf"\b(?!(?:{others})s?\b)[a-z]{{2,30}}(?:{endings})s?\b"
    return re.compile(f"{_any_of('findings').pattern}|{disease}", re.IGNORECASE)


@cache
def _heading() -> re.Pattern[str]:
    names = "|".join(sorted(words("finding sections", "other sections"), key=len, reverse=True))
    return re.compile(rf"\b({names}) ?:", re.IGNORECASE)


def is_report(caption: str) -> bool:
    """Weighs medical words against everyday ones, as a photo of a clinic is not a report."""
    found = set(re.findall(r"[a-z]+(?:-ray)?", caption.lower()))
    weight = REPORT_WEIGHT * len(found & words("radiology words"))
    weight += len(found & words("clinical words"))
    if weight and re.search(r"\b(findings|impression) ?:", caption, re.IGNORECASE):
        return True
    return weight >= REPORT_WEIGHT * (1 + len(found & words("photo words")))


def parse_report(caption: str, ignored: set[int]) -> ParsedCaption:
    sentences = tuple(span for span in _outside_history(caption) if _is_checkable(caption, span))
    claims = [
        claim
        for sentence in sentences
        for claim in _findings(caption, sentence)
        if ignored.isdisjoint(range(claim.start, claim.end))
    ]
    return ParsedCaption("report", sentences, tuple(claims))


def _outside_history(caption: str) -> Iterator[Span]:
    headings = list(_heading().finditer(caption))
    starts = [0, *(heading.end() for heading in headings)]
    ends = [*(heading.start() for heading in headings), len(caption)]
    names = ["findings", *(heading[1].lower() for heading in headings)]
    for name, start, end in zip(names, starts, ends, strict=True):
        sentences = split_sentences(caption[start:end])
        if name not in words("finding sections"):
            # Findings often follow such a line with no heading of their own.
            sentences = () if "findings" in names[1:] else sentences[1:]
        for first, last in sentences:
            number = re.match(r"\d\d?[.)] ", caption[start + first : start + last])
            yield trimmed(caption, start + first + (number.end() if number else 0), start + last)


def _is_checkable(caption: str, sentence: Span) -> bool:
    text = caption[sentence[0] : sentence[1]]
    if _any_of("comparison", "other studies").search(text):
        return False
    if not _finding().search(text) and not _any_of("anatomy").search(text):
        return False
    return not _any_of("history").search(text) or bool(_any_of("this study").search(text))


def _findings(caption: str, sentence: Span) -> Iterator[Claim]:
    tokens = list(_WORD.finditer(caption, *sentence))
    lower = [token[0].lower() for token in tokens]
    position = {at: index for index, token in enumerate(tokens) for at in range(*token.span())}
    kinds = _kinds(lower)
    study = _any_of("this study").search(caption, *sentence)
    has_history = study and _any_of("history").search(caption, sentence[0], study.start())
    floor = 0
    for match in _finding().finditer(caption, *sentence):
        first, last = position[match.start()], position[match.end() - 1]
        kind = _verdict(lower[last + 1 : last + NEARBY], kinds[first])
        name = _normal(match[0])
        while first > floor and _is_modifier(lower, first - 1):
            first -= 1
        floor = last + 1
        if kind is None or (study and has_history and match.start() < study.start()):
            continue
        side = _side(lower[first:last]) or _side(_location(lower[last + 1 : last + 1 + NEARBY]))
        start, end = tokens[first].start(), tokens[last].end()
        yield Claim(caption[start:end], start, end, f"{side} {name}".strip(), kind)


def _is_modifier(lower: list[str], index: int) -> bool:
    joins_sides = lower[index] in ("and", "or") and index > 0 and lower[index - 1] in _SIDES
    return joins_sides or lower[index] in _SIDES or lower[index] in words("finding modifiers")


def _normal(finding: str) -> str:
    name = finding.lower().replace("-", " ")
    stems = (name, name[:-1], name[:-2], name[:-3] + "y")
    endings = tuple(words("disease endings"))
    known = (stem for stem in stems if stem in words("findings") or stem.endswith(endings))
    name = next(known, singular(name))
    return "pleural effusion" if name == "effusion" else name


def _kinds(lower: list[str]) -> list[str | None]:
    """What a finding at each word would be, from the cues before it. None is a mere guess."""
    kinds: list[str | None] = []
    kind: str | None = "object"
    for before, word in zip(["", *lower], lower, strict=False):
        if word in words("report guesses"):
            kind = None
        elif word in words("report denials"):
            kind = "absence" if kind else None
        elif word in (";", ":", "but", "however", "although", "except", "there", "with"):
            kind = kind if word == "with" and kind is None else "object"
        elif kind == "absence" and before in (",", "and") and word in ("a", "an", "the", "mild"):
            kind = "object"
        kinds.append(kind)
    return kinds


def _verdict(following: list[str], kind: str | None) -> str | None:
    """Applies a cue that comes after the finding, as in "pneumothorax is not seen"."""
    clause = re.split(r"[,;]| but | with | and no ", f" {' '.join(following)} ")[0]
    if re.search(r"exclude|ruled| (is|are) (possible|suspected|likely)| versus | vs ", clause):
        return None
    denied = r" (is|are|was|were) (not|absent)|^ (: )?(absent|none|not \w+) $"
    if kind == "object" and re.search(denied, clause):
        return "absence"
    return None if kind == "object" and clause.startswith(" or ") else kind


def _location(following: list[str]) -> list[str]:
    """The words that place a finding: "in the right lower lobe"."""
    place = []
    for word in following:
        if word not in _SIDES and word not in words("finding modifiers", "location words"):
            break
        if word == "and" and "in" not in place and "of" not in place:
            break
        place.append(word)
    # In "opacity in the left base and right effusion", the second side is not the opacity's.
    if "and" in place and place[place.index("and") - 1] not in _SIDES:
        rest = place[place.index("and") :]
        return place if words("anatomy") & set(rest) else place[: place.index("and")]
    return place


def _side(nearby: list[str]) -> str:
    sides = {_SIDES[word] for word in nearby if word in _SIDES}
    return "bilateral" if len(sides) > 1 else "".join(sides)
