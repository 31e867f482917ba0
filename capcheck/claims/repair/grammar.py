"""The few facts about an English sentence that a safe cut depends on."""

import re
from collections.abc import Sequence

from capcheck.claims.english.tagger import tag
from capcheck.claims.english.tokens import MARGIN, Token, tokenize
from capcheck.claims.lexicon import words
from capcheck.core.types import Span


def _set(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


PLACING = _set(
    """on in at near by beside behind under underneath beneath above below over inside outside atop
    next_to close_to in_front_of on_top_of against alongside along across around through among amid
    amidst within past toward towards"""
)
ADDING = _set("with including such_as like")
JOINING = _set("and & as_well_as plus")
RELATIVE = _set("that which who whom whose where")
POINTING_BACK = _set(
    """it its they them their he him his she her these those both each one others another some
    each_other one_another itself themselves"""
)
# Verbs that are complete without the place that follows them.
SELF_SUFFICIENT = _set(
    """sitting standing walking running flying sleeping resting grazing swimming skiing surfing
    skateboarding snowboarding smiling playing posing waiting eating jumping relaxing floating
    working traveling parked seated gathered"""
)
# Verbs that are broken without it.
NEEDS_PLACE = _set(
    """put puts putting place places placing set sets setting keep keeps keeping lays laying rests
    resting leans leaning sticks sticking takes taking"""
)
NEEDS_SEVERAL = _set(
    "between both either neither together each_other one_another their each all side_by_side"
)
CLOSING = _set(
    """it them him each_other visible seen present shown pictured nearby together overhead outdoors
    indoors outside inside above below around by"""
)
NEGATIONS = _set("no not n't never without nor")
CONTAINERS = _set("plate bowl glass cup mug box basket vase tray bottle bag jar pot pan field")
FINITE = ("be", "aux", "verb")
NOMINAL = ("noun", "name")
OPENING = ("det", "number", "adj", "noun", "name", "owner")


class Sentence:
    """Tagged tokens. Positions from `first` up to `end` leave out the closing punctuation."""

    def __init__(self, text: str, things: Sequence[Span], false: Sequence[Span] = ()) -> None:
        """`things` are the spans of the objects that the sentence claims. Some are `false`."""
        self.text = text
        self.tokens = tokenize(text, (0, len(text)), set())
        tag(self.tokens)
        self.first, self.end = MARGIN, len(self.tokens) - MARGIN
        while self.end > self.first and self[self.end - 1].word in (".", "!", "?", "\u2026"):
            self.end -= 1
        self.things = {found[1]: found[0] for span in things if (found := self.locate(span))}
        self.false = {found[1] for span in false if (found := self.locate(span))}

    def __getitem__(self, index: int) -> Token:
        return self.tokens[index]

    def locate(self, span: Span) -> tuple[int, int] | None:
        """The first and last token of a span, if it is made of whole tokens."""
        inside = [i for i in range(self.first, self.end) if span[0] <= self[i].start < span[1]]
        if inside and (self[inside[0]].start, self[inside[-1]].end) == span:
            return inside[0], inside[-1]
        return None

    def has(self, wanted: frozenset[str], start: int, end: int) -> bool:
        return any(token.word in wanted for token in self.tokens[start:end])

    def true_things(self, start: int, end: int) -> int:
        """How many of them have their noun between these characters."""
        return sum(start < self[noun].end <= end for noun in self.things.keys() - self.false)

    def is_plural(self, start: int) -> bool:
        """Of the phrase that starts here: so is "two slices of bread", and not "a pair of skis"."""
        at = start
        while at < self.end and (self[at].tag not in NOMINAL or self[at + 1].tag in NOMINAL):
            at += 1
        return self[at].plural and self[start].word not in ("a", "an")

    def clause_end(self, index: int) -> int:
        """Where the next clause that has a subject of its own is joined on."""
        commas = (at for at in range(index, self.end - 2) if self[at].tag == "comma")
        return next((at for at in commas if self.clause_start(at + 2) == at + 2), self.end)

    def is_finite(self, index: int) -> bool:
        token = self[index]
        infinitive = self[index - 1].word == "to" or token.word in ("be", "being", "been")
        return token.tag in FINITE and not infinitive

    def has_verb(self, start: int, end: int) -> bool:
        return any(map(self.is_finite, range(start, end)))

    def phrase_start(self, index: int) -> int:
        """Goes back from a noun over its determiners, owners and "a couple of"."""
        while True:
            before = self[index - 1]
            if self._modifies(index - 1):
                index -= 1
            elif (before.word == "of" and self._is_measure(index - 2)) or (
                before.tag in ("comma", "conj")
                and self[index - 2].tag == "adj"
                and self[index + (self[index].tag == "adv")].tag == "adj"
            ):
                index -= 2
            else:
                return index

    def _modifies(self, index: int) -> bool:
        token, after = self[index], self[index + 1]
        if token.tag in ("adv", "ing", "ed"):
            lead = index - 1 - (self[index - 1].tag == "comma" and self[index - 2].tag == "adj")
            opened = self[lead].tag in ("det", "number", "adj") and (
                lead == index - 1 or token.tag == "adv"
            )
            return after.tag not in ("det", "number") and (opened or token.word == "very")
        if after.tag in ("det", "number"):
            return token.tag == "det"
        return token.tag in OPENING and (index not in self.things or after.tag == "owner")

    def _is_measure(self, index: int) -> bool:
        """Whether the word before an "of" means nothing without what follows."""
        token = self[index]
        if token.lemma in words("pictures"):
            return False
        return token.tag in OPENING and (
            index not in self.things or token.lemma in words("amounts")
        )

    def phrase_end(self, index: int) -> int | None:
        """The position after the noun phrase that starts here, if one does."""
        at = index
        while at < self.end and not (self[at].tag in NOMINAL and self.phrase_start(at) > index):
            following = self[at + 1]
            if self[at].tag in NOMINAL and following.tag not in (*NOMINAL, "owner"):
                if following.word != "of":
                    return at + 1 if self.phrase_start(at) == index else None
                if not self._is_measure(at):
                    return self.phrase_end(at + 2) if self.phrase_start(at) == index else None
            at += 1
        return None

    def clause_start(self, index: int) -> int:
        """Where the clause that holds this position begins."""
        for at in range(index - 1, self.first, -1):
            has_subject = self[at + 1].tag not in ("ing", "prep")  # Not so "while sitting".
            if self[at].tag == "clause" and self[at].word not in RELATIVE and has_subject:
                return at + 1
            if (
                self[at].word == "and"
                and self[at - 1].tag == "comma"
                and self._opens_clause(at + 1)
            ):
                return at + 1
        return self.first

    def _opens_clause(self, index: int) -> bool:
        stop = next((i for i in range(index, self.end) if self[i].tag == "comma"), self.end)
        return self.has_verb(index, stop)

    def _can_close(self, index: int) -> bool:
        last, lead = self[index], self[index - 1]
        if last.tag in NOMINAL:
            # Not "..., a man" of a second description, but "..., a man and a dog".
            return self[self.phrase_start(index) - 1].tag != "comma"
        if self[index + 1].tag == "comma":  # The writer paused here.
            return last.tag in ("adj", "adv", "ing", "ed", "verb", "pron") or last.word in CLOSING
        if last.word in CLOSING:
            return lead.word != "of" and (last.tag != "prep" or self[index + 1].tag != "det")
        return last.word in SELF_SUFFICIENT

    def stands_alone(self, end: int) -> bool:
        """Whether the words before `end` are a statement, or a phrase as captions are written."""
        start = self.clause_start(end)
        if end <= start or not self._can_close(end - 1):
            return False
        relatives = [i for i in range(start, end) if self[i].word in RELATIVE]
        if relatives and not self.has_verb(relatives[-1], end):
            return False
        opener = self[start]
        if opener.tag == "clause":
            return False
        if self.has_verb(start, relatives[0] if relatives else end):
            return True
        # "A man on a horse" is a caption, but only if it did not go on to a verb of its own.
        is_phrase = start == self.first and opener.tag in OPENING and opener.word != "the"
        return is_phrase and not self.has_verb(end, self.end)


def with_mended_article(before: str, after: str) -> str:
    """Join two pieces, changing a closing "a" or "an" to suit the word that now follows."""
    article = re.search(r"(?<![\w-])([Aa])([Nn]?)(\s+)$", before)
    if not article or not after[:1].isalnum():
        return before + after
    vowel = re.match(r"(?i)(?!uni|us[eu]|ut[ei]|uk|ur[ia]|eu|one\b)[aeiou]|hour|honest|8", after)
    n = ("N" if after[:2].isupper() and article[1] == "A" else "n") if vowel else ""
    return f"{before[: article.start()]}{article[1]}{n}{article[3]}{after}"
