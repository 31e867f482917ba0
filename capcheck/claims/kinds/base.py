"""What every kind of claim says of itself. The rest of capcheck asks, and never tests a name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from capcheck.claims.lexicon import words
from capcheck.claims.repair import cuts
from capcheck.claims.repair.grammar import Sentence
from capcheck.core.types import Claim, ParsedCaption
from capcheck.core.wording import is_plural, with_article


class Kind:
    """A subclass sets `name`, and overrides whatever differs."""

    name = ""
    denies = False
    """Its polarity: the claim is true where the picture does not show its concept."""
    is_thing = False
    """It names something that stands on its own, and so can have synonyms or be too small."""
    can_stray = False
    """Left behind when its thing is cut, its words would be read as said of another thing."""
    prefix = ""
    """Goes before the concept wherever people read it."""
    statement = "The image shows this, in the sense that the caption uses"
    """Goes before the concept in a list of statements for a chat model to check."""

    def find(self, caption: str, parsed: ParsedCaption) -> Iterable[Claim]:
        """Claims of this kind besides those that the grammar has already found."""
        return ()

    def concept(self, subject: str | None, value: str) -> str:
        """The whole claim in normal English."""
        return f"{value} {subject}"

    def claim(self, subject: str | None, value: str) -> Claim:
        """A claim from its parts. It stands in no caption, so its span is empty."""
        return Claim("", 0, 0, self.concept(subject, value), self.name, subject, value)

    def rivals(self, claim: Claim) -> Sequence[Claim]:
        """The claims that would hold instead: the same one, with each other value."""
        values = self.rival_values(claim.value) if claim.value else ()
        return [replace(claim, concept=self.concept(claim.subject, v), value=v) for v in values]

    def rival_values(self, value: str) -> Sequence[str]:
        return ()

    def label(self, concept: str) -> str:
        return self.prefix + concept

    def question(self, concept: str) -> str:
        """For a judge, whose yes means that the picture shows the concept."""
        # Asked for one of a pair, a judge that sees both often says no.
        if concept.rpartition(" ")[2] in words("pairs"):
            concept += "s"
        opening = "Are there" if is_plural(concept) else "Is there"
        return f"{opening} {with_article(concept)} in the image?"

    def error(self, concept: str) -> str:
        """Ends the sentence "Captions ...", for a pattern of false claims."""
        if not self.is_thing:
            return f"wrongly describe {with_article(concept)}"
        return f"claim {with_article(concept)} that {be(concept)} not there"

    def rests_on(self, concept: str, thing: str) -> bool:
        """Whether the claim has no meaning once this thing is cut from its sentence."""
        return False

    def cut(self, sentence: Sentence, first: int, last: int) -> cuts.Cut | None:
        """The least that removes the claim at these tokens. None removes the whole sentence."""
        return cuts.without_clause(sentence, first)


def be(concept: str) -> str:
    return "are" if is_plural(concept) else "is"
