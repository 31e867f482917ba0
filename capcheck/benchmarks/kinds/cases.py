"""Captions to audit, with the words in them that are known to be true or false."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from capcheck.benchmarks.kinds.facts import Twins
from capcheck.benchmarks.kinds.files import Labelled, Part, Translated
from capcheck.benchmarks.kinds.inputs import Inputs
from capcheck.claims.kinds.counts import NUMBERS
from capcheck.claims.kinds.relations import parts
from capcheck.claims.lexicon import plural
from capcheck.core.types import Claim
from capcheck.core.wording import is_plural, with_article

LANGUAGES = {"en": "English", "es": "Spanish", "de": "German", "fr": "French", "zh": "Chinese"}
INVENTED_PER_CAPTION = 3
_WORD = re.compile(r"\w+")


class Words(NamedTuple):
    start: int
    end: int
    group: str | None = None
    """What sort of error they hold, where a file tells."""


@dataclass(frozen=True)
class Case:
    title: str
    image: Path
    caption: str
    false: tuple[Words, ...] = ()
    tested: Words | None = None
    """In a right caption, the only words whose claims are counted."""
    claim: Claim | None = None
    """What was planted."""


@cache
def _wordings() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("wordings.toml").read_text("utf-8"))


def planted(inputs: Inputs) -> Iterator[Case]:
    """A claim and its twin are put in the same words."""
    rng = Random(inputs.seed)
    for twins in inputs.twins():
        yield from _worded(twins, inputs.part, rng.random())
    for row in inputs.read(inputs.languages, Translated):
        if row.lang in LANGUAGES:
            yield from _invented(row, inputs.part, inputs.lots(row))


def _worded(twins: Twins, part: Part, lot: float) -> Iterator[Case]:
    both = twins.true, twins.false
    if twins.true.kind == "setting" and {one.value for one in both} - set(_wordings()["settings"]):
        return
    for claim in both:
        family = "several" if claim.value == "several" else claim.kind
        caption, words = _fill(_wording(family, part, lot), _fields(claim))
        false, tested = ((words,), None) if claim is twins.false else ((), words)
        yield Case(twins.error, twins.image, caption, false, tested, claim)


def _invented(row: Translated, part: Part, rng: Random) -> Iterator[Case]:
    """A photo gets the same things in every language."""
    title, nouns = f"Invented object in {LANGUAGES[row.lang]}", _wordings()["nouns"]
    caption = row.caption.rstrip(" .。") + ("。" if row.lang == "zh" else ". ")
    yield Case(title, row.image, caption.strip())
    absent = sorted(set(nouns) - set(row.objects))
    for name in rng.sample(absent, min(INVENTED_PER_CAPTION, len(absent))):
        noun = nouns[name][list(LANGUAGES).index(row.lang)]
        text, words = _fill(_wording(row.lang, part, rng.random()), {"noun": noun})
        false = Words(len(caption) + words.start, len(caption) + words.end)
        claim = Claim("", 0, 0, nouns[name][0].partition(" ")[2])
        yield Case(title, row.image, caption + text, (false,), claim=claim)


def _wording(family: str, part: Part, lot: float) -> str:
    own = _wordings()["sentences"][family]
    own = own if part == "all" else own[part == "held-out" :: 2]
    return str(own[int(lot * len(own))])


def _fields(claim: Claim) -> dict[str, str]:
    thing, value = claim.subject or "", claim.value or ""
    other = found[2] if (found := parts(claim.concept)) else ""
    return {
        "thing": thing,
        "a_thing": with_article(thing),
        "things": thing if value == "one" else plural(thing),
        "is": "are" if is_plural(thing) else "is",
        "are": "is" if value == "one" else "are",
        "a": with_article(f"{value} {thing}").removesuffix(f"{value} {thing}"),
        "other": other,
        "a_other": with_article(other),
        "digits": str(NUMBERS.index(value)) if value in NUMBERS else value,
        "at_side": _wordings()["sides"].get(value, ""),
        "setting": _wordings()["settings"].get(value, ""),
    } | dict.fromkeys(("value", "number", "side", "word"), value)


def _fill(wording: str, fields: dict[str, str]) -> tuple[str, Words]:
    """A field's name with a capital gives its words with one."""
    fields |= {name.capitalize(): text[:1].upper() + text[1:] for name, text in fields.items()}
    before, own, rest = (
        re.sub(" +", " ", piece.format(**fields)) for piece in re.split(r"[][]", wording)
    )
    return before + own + rest, Words(len(before), len(before + own))


def labelled(path: Path, inputs: Inputs) -> Iterator[Case]:
    for row in inputs.read(path, Labelled):
        false = tuple(Words(one.start, one.end, one.kind) for one in row.false_spans)
        whole = (Words(0, len(row.caption)),)
        yield Case(path.name, row.image, row.caption, false if row.true else whole)
        if row.corrected:
            yield Case(path.name, row.image, row.corrected)
        if row.twin:
            yield Case(path.name, row.image, row.twin, (_changed(row.caption, row.twin, row.kind),))


def _changed(true: str, false: str, group: str | None) -> Words:
    """From the first word of the twin that differs to the last."""
    found = list(_WORD.finditer(false))
    before, after = _WORD.findall(true.lower()), [word[0].lower() for word in found]
    edits: Sequence[Any] = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    own = [word for tag, *_, first, last in edits if tag != "equal" for word in found[first:last]]
    if not own:
        return Words(0, len(false), group)
    new = set(after) - set(before)
    worn = (
        group and group.endswith("_att") and not new.isdisjoint(_wordings()["colours or clothing"])
    )
    return Words(own[0].start(), own[-1].end(), "colour or clothing" if worn else group)
