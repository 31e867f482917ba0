"""Which of a caption's clauses speak of this picture, and not of history or another study."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from capcheck.claims.radiology.technique import X_RAY, modalities, technique
from capcheck.claims.radiology.terms import Term
from capcheck.core.types import Span

_POINTS_AWAY = frozenset({"on", "by", "at", "from", "for"})
# How many terms before a modality its cue may stand, as "on" does in "on the chest CT".
_REACH = 3


@dataclass(frozen=True)
class Clause:
    sentence: Span
    terms: Sequence[Term]
    technique: Sequence[Term]

    def has(self, *roles: str) -> bool:
        return any(term.has(*roles) for term in self.terms)

    def before(self, term: Term) -> Sequence[Term]:
        return self.terms[: self.terms.index(term)]

    @property
    def is_of_this_picture(self) -> bool:
        """It says so itself: "this is an MRI", "on this axial CT"."""
        near = self.before(self.technique[0])[-_REACH:] if self.technique else ()
        return self.has("this picture") or any(term.text == "this" for term in near)


def clauses(sentence: Span, terms: Sequence[Term]) -> Iterator[Clause]:
    """The parts between semicolons, each without what it says of the past or of other pictures."""
    stops = [at for at, term in enumerate(terms) if term.text == ";"]
    for first, last in zip([-1, *stops], [*stops, len(terms)], strict=True):
        part = _without_history(_without_others(terms[first + 1 : last]))
        if part:
            yield Clause(sentence, part, _asserted(part))


def of_this_study(said: Sequence[Clause]) -> list[Clause]:
    """Leaves out what a report says of another modality, as a chest X-ray's may of a CT."""
    kept = [one for one in said if not _is_aside(one, opens=one is said[0])]
    named = [one for one in kept if modalities(one.technique)]
    shown = [one for one in named if not one.has("narration")] or named
    own = {modality for one in shown for modality in modalities(one.technique)}
    if shown and modalities(shown[0].technique) == {X_RAY}:
        own = {X_RAY}
    return [one for one in kept if one.is_of_this_picture or modalities(one.technique) <= own]


def _without_others(terms: Sequence[Term]) -> Sequence[Term]:
    """Of "axial CT shows a mass, larger than on the prior MRI", only "axial CT" is left."""
    cue = _first(terms, "comparison", "elsewhere")
    if cue is None:
        return terms
    return terms[: _first(terms[:cue], "showing") or 0]


def _without_history(terms: Sequence[Term]) -> Sequence[Term]:
    """History needs a study beside it to be worth reading on: "CT in a patient with pain shows"."""
    return terms if _first(terms, "history") is None or technique(terms) else ()


def _asserted(terms: Sequence[Term]) -> list[Term]:
    """The technique, but for "possibly a CT" and "not an MRI"."""
    doubted = {
        after.start
        for at, term in enumerate(terms)
        if term.has("hedge") or term.text == "not"
        for after in terms[at + 1 : at + 1 + _REACH]
    }
    return [term for term in technique(terms) if term.start not in doubted]


def _is_aside(clause: Clause, opens: bool) -> bool:
    """A case note tells of its scans in passing. An X-ray in one is taken to be the picture."""
    if clause.is_of_this_picture or not clause.technique or modalities(clause.technique) == {X_RAY}:
        return False
    before = clause.before(clause.technique[0])
    if clause.has("narration") and not clause.has("showing"):
        return not opens or any(term.has("history") for term in before)
    return not opens and any(term.text in _POINTS_AWAY for term in before[-_REACH:])


def _first(terms: Sequence[Term], *roles: str) -> int | None:
    return next((at for at, term in enumerate(terms) if term.has(*roles)), None)
