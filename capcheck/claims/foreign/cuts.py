"""Cuts in another language: one item of a list, where no other word depends on it, or all."""

from collections.abc import Sequence
from typing import NamedTuple

from capcheck.claims.foreign.language import Language, Token
from capcheck.claims.repair.mentions import Edit, Mention, shifted
from capcheck.claims.sentences import LONGEST_SENTENCE

Change = tuple[int, int, str]

_COMMAS = frozenset(",、")
_STOPS = frozenset(".!。\uff01")


class Item(NamedTuple):
    """A thing with its determiners and adjectives, by its first and last token."""

    first: int
    last: int
    mention: Mention


def repair_foreign(
    text: str, mentions: list[Mention], language: Language
) -> tuple[str | None, list[Mention], list[Edit]]:
    original, edits = text, []
    may_cut = language.code and len(text) <= LONGEST_SENTENCE
    while target := next((one for one in reversed(mentions) if one.false), None):
        tokens = language.tokens(text, (0, len(text))) if may_cut and target.is_thing else []
        part, changes = "item", _without_item(text, tokens, mentions, target, language)
        if not changes:
            part, changes = "clause", _without_last_clause(tokens, target, language)
        for start, end, new in sorted(changes, reverse=True):
            edits.append(Edit(part, target.concept, text[start:end].strip(), new.strip()))
            text = text[:start] + new + text[end:]
            kept = (one for one in mentions if one.end <= start or one.start >= end)
            by = len(new) - (end - start)
            mentions = [shifted(one, by) if one.start >= end else one for one in kept]
        if not changes or not mentions:
            return None, [], [Edit("sentence", target.concept, original)]
    return text, mentions, edits


def depends_on_earlier(text: str, language: Language) -> bool:
    """Whether a sentence may speak of something in the sentence before. Unread, any may."""
    if not language.code:
        return True
    words = [token.word for token in language.tokens(text, (0, len(text)))]
    if " ".join(words[:3]) == "il y a" or " ".join(words[:2]) == "es gibt":
        words = words[2:]
    opens_so = not language.listed("leans back").isdisjoint(words[:1])
    return opens_so or not language.listed("points back").isdisjoint(words)


def _without_item(
    text: str,
    tokens: list[Token],
    mentions: Sequence[Mention],
    target: Mention,
    language: Language,
) -> list[Change]:
    items = _list_of(tokens, mentions, target, language)
    if len(items) < 2 or tokens[items[-1].first - 1].word in _COMMAS - {"、"}:
        return _without_entry(tokens, items, target)
    at = [item.mention for item in items].index(target)
    item, opening = items[at], language.joined(tokens[: items[0].first])
    openers = tuple(language.space + one for one in language.listed("opens a list"))
    is_opened = not opening or (language.space + opening).endswith(openers)
    ends_clause = all(
        token.word in _STOPS | language.clause_ends for token in tokens[items[-1].last + 1 :][:1]
    )
    # What follows a list may be said of its last item alone, and a verb agrees with two or more.
    if not ends_clause and (len(items) == 2 or at == len(items) - 1):
        return []
    if not is_opened and (
        at == 0 or (len(items) == 2 and not _follows_preposition(tokens, items[0], language))
    ):
        return []
    if at == len(items) - 1:
        cut = (tokens[items[at - 1].last].end, tokens[item.last].end, "")
        if at == 1:
            return [cut]
        link = text[cut[0] : tokens[item.first].start]
        return [cut, (tokens[items[at - 2].last].end, tokens[items[at - 1].first].start, link)]
    if at:
        return [(tokens[items[at - 1].last].end, tokens[item.last].end, "")]
    following = tokens[items[1].first]
    before = tokens[item.first - 1].word if item.first else ""
    shares_article = language.is_determiner(tokens[item.first].word) and not (
        language.is_determiner(following.word) or not language.space
    )
    if f"{before} {following.word}" in language.listed("clashes") or (
        shares_article and not opening
    ):
        return []
    start, letter = tokens[item.first].start, text[following.start]
    if opening or not tokens[0].capital or letter.isupper():
        return [(start, following.start, "")]
    if items[1].mention.start == following.start:
        return []
    return [(start, following.start + 1, letter.upper())]


def _follows_preposition(tokens: list[Token], item: Item, language: Language) -> bool:
    """So the list is no subject. "Between" needs its two things."""
    word = tokens[item.first - 1].word
    return word in language.listed("prepositions") - {"entre", "zwischen"}


def _without_entry(tokens: list[Token], items: list[Item], target: Mention) -> list[Change]:
    """For a list of tags, which has commas alone and is all that the sentence says."""
    if len(items) < 2 or items[0].first or items[-1].last + 1 < len(tokens):
        return []
    at = [item.mention for item in items].index(target)
    if at:
        return [(tokens[items[at - 1].last].end, tokens[items[at].last].end, "")]
    return [(tokens[0].start, tokens[items[1].first].start, "")]


def _list_of(
    tokens: list[Token], mentions: Sequence[Mention], target: Mention, language: Language
) -> list[Item]:
    """The things that are listed with the target, with nothing else between them."""
    run: list[Item] = []
    for item in filter(None, (_item(tokens, one, language) for one in mentions if one.is_thing)):
        link = [token.word for token in tokens[run[-1].last + 1 : item.first]] if run else []
        is_closed = len(run) > 1 and tokens[run[-1].first - 1].word not in _COMMAS
        if is_closed or len(link) != 1 or link[0] not in _COMMAS | language.listed("and"):
            if any(one.mention == target for one in run):
                break
            run = []
        run.append(item)
    return run if any(one.mention == target for one in run) else []


def _item(tokens: list[Token], mention: Mention, language: Language) -> Item | None:
    own = [at for at, token in enumerate(tokens) if mention.start <= token.start < mention.end]
    if not own:
        return None
    last = own[-1]
    while (
        language.space and last + 1 < len(tokens) and language.is_adjective(tokens[last + 1].word)
    ):
        last += 1
    # In "un perro y un gato negros", the adjective is of both.
    if tokens[last].word.endswith("s") and not tokens[own[0]].word.endswith(("s", "x")):
        last = own[-1]
    return Item(language.lead(tokens, own[0]), last, mention)


def _without_last_clause(tokens: list[Token], target: Mention, language: Language) -> list[Change]:
    """Chinese strings whole statements together with commas."""
    commas = [at for at, token in enumerate(tokens[:-1]) if token.word in language.clause_ends]
    if not commas or tokens[commas[-1]].start > target.start:
        return []
    first = commas[-1]
    if tokens[first + 1].word not in language.listed("adds a clause"):
        return []
    last = len(tokens) - 1 - (tokens[-1].word in _STOPS)
    return [(tokens[first].start, tokens[last].end, "")]
