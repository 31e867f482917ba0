"""From a stored caption to one that is fit to train on: mended, then cut, with its markers."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from numbers import Integral, Real

from capcheck.claims.defects import find_markers, inspect
from capcheck.claims.english.tag_lists import MAX_TAG_WORDS
from capcheck.claims.repair.caption import Repair, repair, subjects_in
from capcheck.claims.repair.mentions import Edit, Mention, shifted, within
from capcheck.core.errors import CapcheckError
from capcheck.core.types import Span

_LEADING_ITEM = re.compile(r"\s*([^,\n]*[^,\s])\s*(?:[,\n]\s*|$)")
_PIECE = re.compile(r"\w+|\W")


def check_options(cut_above: float | None, keep_tags: int) -> None:
    if cut_above is not None and not (isinstance(cut_above, Real) and 0 < cut_above <= 1):
        raise CapcheckError(
            f"--cut-above is {cut_above!r}: give a probability over 0, such as 0.4."
        )
    if not (isinstance(keep_tags, Integral) and keep_tags >= 0):
        raise CapcheckError(f"--keep-tags is {keep_tags!r}: give a whole number, 0 or more.")


@dataclass(frozen=True)
class Cleaner:
    protected: Collection[str] = ()
    """Terms that a caption may not lose."""
    keep_tags: int = 0
    """So many comma-separated items at a caption's start are never cut."""

    def clean(
        self, caption: str, style: str, broken: bool, choices: Sequence[Sequence[Mention]]
    ) -> Repair | None:
        """Make the first choice of cuts that leaves a caption. None if none does.

        Each choice has all of the caption's claims, and marks as false those to cut.
        """
        edits: list[Edit] = []
        if broken:
            found = inspect(caption)
            if found.mended is None:
                return None
            edits, caption = list(_mends(caption, found.masked)), found.mended
            choices = [
                [_at(one, span) for one in choice if (span := found.carry((one.start, one.end)))]
                for choice in choices
            ]
        bare = Bare.of(caption)
        for choice in choices:
            if cut := self._cut(bare.text, style, [bare.carry(one) for one in choice]):
                return Repair(bare.restore(cut.caption), edits + cut.edits)
        return None

    def head(self, text: str, style: str) -> int:
        """Where the leading items that must stay end: the kept tags, or a trigger word."""
        end = number = 0
        while item := _LEADING_ITEM.match(text, end):
            if style != "tags" and (item.end() == len(text) or item[1].count(" ") >= MAX_TAG_WORDS):
                break
            if number >= self.keep_tags and (number or not subjects_in(item[1], self.protected)):
                break
            end, number = item.end(), number + 1
        return end

    def _cut(self, text: str, style: str, mentions: list[Mention]) -> Repair | None:
        head = self.head(text, style)
        mentions = [replace(one, false=one.false and one.start >= head) for one in mentions]
        if not any(one.false for one in mentions):
            return Repair(text)
        if style == "tags":  # They are cut as one list, since a bracket may span several.
            if first := _LEADING_ITEM.match(text[:head]):  # It is caption enough on its own.
                mentions.append(Mention(*first.span(1), "tag", first[1], False))
            return repair(text, style, mentions, self.protected)
        rest = repair(text[head:], style, within(mentions, head, len(text)), self.protected)
        return rest and replace(rest, caption=text[:head] + rest.caption)


@dataclass(frozen=True)
class Bare:
    """A caption without its format's markers, such as `<image>`, which no cut may take."""

    text: str
    markers: list[tuple[int, str]]
    """Each after its place in `text`."""

    @classmethod
    def of(cls, caption: str) -> "Bare":
        text, markers, done = "", [], 0
        for start, end in find_markers(caption):
            text += caption[done:start]
            markers.append((len(text), caption[start:end]))
            done = end
        return cls(text + caption[done:], markers)

    def carry(self, mention: Mention) -> Mention:
        for place, marker in self.markers:
            if mention.start >= place:
                mention = shifted(mention, -len(marker))
            elif mention.end > place:
                mention = replace(mention, end=mention.end - len(marker))
        return mention

    def restore(self, edited: str) -> str:
        """Put the markers into an edited `text`, each before the first word left that it led."""
        result, done = "", 0
        for place, marker in self.markers:
            at = max(self._place_in(edited, place), done)
            result += edited[done:at]
            was_apart = self.text[:place][-1:].isspace()
            result += " " * (was_apart and bool(result[-1:].strip())) + marker
            done = at
        # An inner marker that has come to end the caption loses the space that followed it.
        is_stranded = done == len(edited) and self.markers[-1][0] < len(self.text)
        return result.rstrip() if is_stranded else result + edited[done:]

    def _place_in(self, edited: str, place: int) -> int:
        if not place or edited == self.text:
            return place
        before, after = _PIECE.findall(self.text), _PIECE.findall(edited)
        index = len(_PIECE.findall(self.text[:place]))
        for old, new, size in SequenceMatcher(None, before, after, False).get_matching_blocks():
            for step in range(max(index - old, 0), size):
                if after[new + step].isalnum():
                    return len("".join(after[: new + step]))
        return len(edited)


def _at(mention: Mention, span: Span) -> Mention:
    return replace(mention, start=span[0], end=span[1])


def _mends(caption: str, masked: str) -> Iterator[Edit]:
    markers = {place for span in find_markers(caption) for place in range(*span)}
    states = "".join(
        "=" if place in markers else " " if (old + new).isspace() else "=" if old == new else "x"
        for place, (old, new) in enumerate(zip(caption, masked, strict=True))
    )
    for stretch in re.finditer(r"x(?: *x)*", states):
        span = slice(*stretch.span())
        yield Edit("mend", None, caption[span], masked[span].strip())
