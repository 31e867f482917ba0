"""The smallest cut inside a sentence that removes a claim. Each rule gives None when in doubt."""

from dataclasses import dataclass

from capcheck.claims.lexicon import words
from capcheck.claims.repair.grammar import (
    ADDING,
    CONTAINERS,
    JOINING,
    NEEDS_PLACE,
    NEEDS_SEVERAL,
    NEGATIONS,
    NOMINAL,
    PLACING,
    POINTING_BACK,
    RELATIVE,
    SELF_SUFFICIENT,
    Sentence,
)
from capcheck.core.types import Span
from capcheck.core.wording import with_article

_LEADS_INTO_LIST = ADDING | {"are", "is", "has", "have", "wearing", "featuring", "containing"}
_MADE_OF = frozenset({"consisting", "consists", "composed", "made", "full"})
# After a comma, these open a remark that the sentence can do without: ", some carrying bags".
_OPENS_REMARK = frozenset(
    "some one two each both all many most several possibly perhaps likely as but along".split()  # noqa: SIM905
)
_SAID_OF_PEOPLE = frozenset({"engaged", "dressed", "focused", "seated", "accompanied"})
_SINGULAR_VERB = {"are": "is", "were": "was", "have": "has"}


@dataclass(frozen=True)
class Cut:
    part: str
    changes: tuple[tuple[int, int, str], ...]
    """Spans of the sentence, in order, each with its replacement."""


def without_thing(sentence: Sentence, first: int, last: int) -> Cut | None:
    if is_fragile(sentence, first) or sentence[last + 1].tag in ("owner", *NOMINAL):
        return None
    start = sentence.phrase_start(first)
    return (
        _item(sentence, start, last + 1)
        or _phrase(sentence, start, last + 1)
        or _between(sentence, start)
    )


def least(sentence: Sentence, *cuts: Cut | None) -> Cut | None:
    """The cut that takes the fewest true things, or the first of several."""

    def loss(cut: Cut) -> int:
        return sum(sentence.true_things(start, end) for start, end, _ in cut.changes)

    return min(filter(None, cuts), key=loss, default=None)


def without_posture(sentence: Sentence, verb: int) -> Cut | None:
    return None if is_fragile(sentence, verb) else _posture(sentence, verb)


def without_clause(sentence: Sentence, claim: int) -> Cut | None:
    if is_fragile(sentence, claim):
        return None
    return least(
        sentence,
        _opening_clause(sentence, claim),
        _closing_clause(sentence, claim),
        _closing_place(sentence, claim),
    )


def is_fragile(sentence: Sentence, claim: int) -> bool:
    """Shortening a denial widens it, and half of a bracket or a quotation is broken."""
    marked = any(sentence[at].tag == "mark" for at in range(sentence.first, sentence.end))
    return marked or sentence.has(NEGATIONS, sentence.first, claim)


def drop(sentence: Sentence, start: int, end: int) -> tuple[int, int, str]:
    """Removes tokens with the space before them, or after them at the sentence's start."""
    if start == sentence.first:
        return sentence[start].start, sentence[end].start, ""
    return sentence[start - 1].end, sentence[end - 1].end, ""


def without_modifier(sentence: Sentence, first: int, last: int) -> Cut | None:
    """So "a large, red bus" becomes "a large bus"."""
    if not any(start <= first and last < noun for noun, start in sentence.things.items()):
        return None
    end = last + 1 + (sentence[last + 1].word in ("colored", "coloured", "painted", "toned"))
    first -= sentence[first - 1].word in ("very", "mostly", "mainly", "all", "solid")
    joiners = ("comma", "conj")
    if sentence[end].tag in joiners:
        end += 1 + (sentence[end + 1].tag == "conj")
    elif sentence[first - 1].tag in joiners and sentence[first - 2].tag in ("adj", "comma"):
        is_modifier = any(start < first < noun for noun, start in sentence.things.items())
        first -= (1 + (sentence[first - 2].tag == "comma")) * is_modifier
    if sentence[first].tag == "comma":
        return Cut("attribute", (drop(sentence, first, end),))
    return Cut("attribute", ((sentence[first].start, sentence[end].start, ""),))


def _posture(sentence: Sentence, verb: int) -> Cut | None:
    """So "a man sitting on a bench" becomes "a man on a bench"."""
    still = PLACING - {"through", "past", "toward", "towards", "across", "along", "around"}
    after_noun = sentence[verb - 1].tag in ("noun", "be")
    place = sentence[verb + 1 + (sentence[verb + 1].word in ("right", "directly"))]
    if not after_noun or place.word not in still or sentence.has(JOINING, verb, sentence.end):
        return None
    token = sentence[verb]
    if token.tag == "verb":  # "A horse stands in a field" becomes "a horse is in a field".
        return Cut("attribute", ((token.start, token.end, "is" if token.plural else "are"),))
    return Cut("attribute", (drop(sentence, verb, verb + 1),)) if token.tag == "ing" else None


def _item(sentence: Sentence, start: int, end: int) -> Cut | None:
    """So "a cup, a bottle and a fork" becomes "a cup and a fork"."""
    items = _list_around(sentence, start, end)
    if len(items) < 2:
        return None
    index = items.index((start, end))
    # Whatever is said before or after a long list, it is not said of an item in the middle.
    is_inner = len(items) > 3 and 0 < index < len(items) - 1 and end - 1 in sentence.things
    if not is_inner and not _is_plain_list(sentence, items):
        return None
    if index == 0 and not _can_lose_first(sentence, items):
        return None
    rest = [item for item in items if item != (start, end)]
    agreement = _agreement(sentence, rest, items[0][0], items[-1][1])
    if agreement is None:
        return None
    conjunction = sentence[items[-1][0] - 1]
    joint = sentence.text[sentence[items[-2][1] - 1].end : sentence[items[-1][0]].start]
    joint = joint if len(rest) > 2 else f" {conjunction.word} "

    def gap(left: int, right: int) -> tuple[int, int]:
        return sentence[items[left][1] - 1].end, sentence[items[right][0]].start

    changes = []
    if index == len(items) - 1:
        changes.append(drop(sentence, items[-2][1], end))
    elif index == 0:
        start += _shares_article(sentence, start, items[1])
        changes.append((sentence[start].start, sentence[items[1][0]].start, ""))
    else:
        changes.append(drop(sentence, items[index - 1][1], end))
    if len(rest) > 1:
        final = len(items) - 1 - (index == len(items) - 1)
        changes.append((*gap(final - 1, final), joint))
    return Cut("item", tuple(sorted([*changes, *agreement])))


def _can_lose_first(sentence: Sentence, items: list[Span]) -> bool:
    """Not so in "bags on the floor, a bed and a lamp", or in "a cow and another animal"."""
    lead = sentence[items[0][0] - 1]
    placed = lead.tag == "prep" and lead.word not in ADDING and sentence[items[0][1]].tag == "comma"
    return not placed and not sentence.has(POINTING_BACK | {"other"}, *items[1])


def _shares_article(sentence: Sentence, start: int, second: Span) -> bool:
    """As in "a sink, toilet and shower"."""
    noun, article = sentence[second[1] - 1], sentence[start].word
    if sentence[second[0]].tag in ("det", "number"):
        return False
    counted = not noun.plural and with_article(noun.word) != noun.word
    return article == "the" or (article in ("a", "an") and counted)


def _list_around(sentence: Sentence, start: int, end: int) -> list[Span]:
    """The noun phrases that commas and a final "and" join to this one."""
    items = [(start, end)]
    while sentence[items[-1][0] - 1].word not in JOINING:
        at = items[-1][1] + (sentence[items[-1][1]].tag == "comma")
        at += sentence[at].word in JOINING
        if at == items[-1][1] or not (after := sentence.phrase_end(at)):
            return []
        items.append((at, after))
    while True:
        at = items[0][0] - (len(items) == 1)
        at -= sentence[at - 1].tag == "comma"
        if at == items[0][0] or sentence[at - 1].tag not in NOMINAL:
            return items
        items.insert(0, (sentence.phrase_start(at - 1), at))


def _is_plain_list(sentence: Sentence, items: list[Span]) -> bool:
    """Not so "a man on a horse and a dog in a field", whose middle only looks like a list."""
    start, end = items[0][0], items[-1][1]
    lead, after = sentence[start - 1], sentence[end]
    if len(items) == 2 and sentence[items[0][1]].tag == "comma" and end < sentence.end:
        return False
    # A bare word that names no thing may be a verb: "they have cheese and look tasty".
    named = all(b - 1 in sentence.things or sentence[a].tag != "noun" for a, b in items)
    if not named or after.tag in ("det", "number", "pron"):
        return False
    if after.word in ("with", "of", "or", *RELATIVE, *JOINING) or lead.word == "or":
        return False
    if lead.word == "of" and sentence[start - 2].word not in _MADE_OF:
        return False
    if after.tag == "comma" and sentence.has(POINTING_BACK, end, end + 4):
        return False
    if after.tag == "comma" and sentence[end + 1].word in RELATIVE:
        return False
    if start == sentence.first:
        return True
    if lead.word == "between" or lead.word == "both" or sentence[start].word == "both":
        return False
    goes_on = sentence[end + 1].tag == "ing" or end == sentence.clause_end(end)
    opens = start - 1 == sentence.first and lead.tag == "prep"  # "Besides a cup and a fork, ..."
    if end == sentence.end or (after.tag == "comma" and (goes_on or opens)):
        return True
    presents = lead.word in _LEADS_INTO_LIST or lead.lemma in words("presenting verbs")
    opens_comma = sentence[items[0][1]].tag == "comma" and not sentence.has_verb(0, start)
    if not presents or (opens_comma and lead.word not in ADDING):
        return False
    stop = next(
        (at for at in range(end, sentence.end) if sentence[at].tag == "comma"), sentence.end
    )
    if lead.word == "with" and len(items) == 2 and after.tag in ("ing", "ed"):
        return False
    return not sentence.has_verb(end, stop)


def _agreement(
    sentence: Sentence, rest: list[Span], start: int, end: int
) -> list[tuple[int, int, str]] | None:
    """The changes that a shorter list needs in its verb. None if they are beyond these rules."""
    if sentence.has(frozenset({"two", "three", "four", "five", "respectively"}), 0, start):
        return None
    plural = len(rest) > 1 or sentence[rest[0][1] - 1].plural
    if sentence[start - 2].word == "there" and sentence[start - 1].word in ("is", "are"):
        many = sentence.is_plural(rest[0][0])
        verb = sentence[start - 1]
        return [(verb.start, verb.end, "are" if many else "is")]
    if len(rest) == 1 and sentence.has(NEEDS_SEVERAL | {"they", "them"}, end, sentence.end):
        return None
    verbs = [at for at in range(end, sentence.clause_end(end)) if sentence.is_finite(at)]
    if start != sentence.first or not verbs or len(rest) > 1:
        return []
    if len(verbs) > 1:
        return None
    verb = sentence[verbs[0]]
    if plural or verb.word in words("modals"):
        return None if verb.word in _SINGULAR_VERB.values() else []
    return (
        [(verb.start, verb.end, _SINGULAR_VERB[verb.word])] if verb.word in _SINGULAR_VERB else None
    )


def _phrase(sentence: Sentence, start: int, end: int) -> Cut | None:
    """Cuts "next to a bottle", "holding a bottle" or ", with a bottle nearby"."""
    opener = _phrase_opener(sentence, start)
    if opener is None:
        return None
    set_off = sentence[opener - 1].tag == "comma"
    opener -= set_off
    stop = phrase_stop(sentence, opener, start, end)
    if stop is None or opener <= sentence.first:
        return None
    if sentence.is_finite(stop) or (set_off and sentence.is_finite(stop + 1)):
        # Inside the subject: "the man with a bottle is smiling".
        clause = sentence.clause_start(opener)
        is_subject = sentence[opener - 1].tag in NOMINAL and not sentence.has_verb(clause, opener)
        if not is_subject or sentence[opener].word == "of":
            return None
        return Cut("phrase", (drop(sentence, opener, stop + (sentence[stop].tag == "comma")),))
    before = sentence[opener - 1]
    if stop == end and sentence[stop].tag in ("prep", "ing") and before.tag in ("ing", *NOMINAL):
        return Cut("phrase", (drop(sentence, opener, stop),))
    if sentence.stands_alone(opener):
        return Cut("phrase", (drop(sentence, opener, stop),))
    return None


def _phrase_opener(sentence: Sentence, start: int) -> int | None:
    """The preposition or participle that governs the noun phrase, with what leans on it."""
    at = start - 1
    lead = sentence[at]
    if lead.word in JOINING:
        whole = sentence.has(frozenset({"between", "both"}), sentence.first, at)
        return (
            None
            if whole or not sentence.stands_alone(at - (sentence[at - 1].tag == "comma"))
            else at
        )
    if lead.word == "of":
        return at if sentence[at - 1].lemma in CONTAINERS else None
    if lead.tag == "prep" and lead.word in PLACING | ADDING | {"to"}:
        if lead.word in PLACING and _needs_place(sentence, at):
            return None
        while sentence[at - 1].word in ("along", "right", "just", "directly", "together", "up"):
            at -= 1
        if sentence[at - 1].word in ("while", "and"):
            return at - 1
        verb = sentence[at - 1]
        # "A man standing" is a caption, and "a pizza sitting" is not.
        idle = verb.tag == "ing" and sentence[at - 2].tag == "noun" and not sentence[at - 2].animate
        if verb.tag not in ("ing", "ed") or (verb.word in SELF_SUFFICIENT and not idle):
            return at
        at -= 1
    elif lead.tag != "ing":
        return None
    at -= sentence[at - 1].tag == "adv" and sentence[at - 1].word not in ("nearby", "together")
    if sentence[at - 1].word in ("and", "while") and sentence[at].tag == "ing":
        at -= 1
    return at


def _needs_place(sentence: Sentence, preposition: int) -> bool:
    """As in "she puts a cake on the table"."""
    start = sentence.clause_start(preposition)
    return sentence[preposition - 1].tag in NOMINAL and sentence.has(
        NEEDS_PLACE, start, preposition
    )


def phrase_stop(sentence: Sentence, opener: int, start: int, end: int) -> int | None:
    """Where the words that depend on the false thing end."""
    lead = sentence[start - 1]
    if _rest_is_about_another(sentence, opener, start, end):
        return end
    in_subject = not sentence.has_verb(sentence.clause_start(opener), opener)
    for at in range(end, sentence.end):
        token = sentence[at]
        if token.word in RELATIVE or (token.tag == "conj" and in_subject):
            return sentence.end
        if sentence.is_finite(at):
            return at if in_subject and lead.word not in JOINING else sentence.end
        if token.tag == "comma":
            resumes = in_subject and sentence[opener].tag == "comma" and sentence.is_finite(at + 1)
            return at if resumes or _is_independent(sentence, at) else sentence.end
    return sentence.end


def _rest_is_about_another(sentence: Sentence, opener: int, start: int, end: int) -> bool:
    lead, after = sentence[start - 1], sentence[end]
    if sentence.has(frozenset({"it", "its", "them", "each", "both", "one"}), end, sentence.end):
        return False
    # "a cat on a chair in a kitchen" is still in the kitchen.
    if lead.word in PLACING and after.word in ("in", "at", "near", "next to", "in front of"):
        beyond = sentence.phrase_end(end + 1)
        return bool(
            beyond and beyond - 1 in sentence.things and sentence[end + 1].word in ("a", "an")
        )
    if sentence[end - 1].animate or sentence[opener].tag == "comma":
        return False
    # "a man in a hat riding a horse", and "a boy in a field, holding a kite".
    if after.tag == "ing":
        return lead.word in ("in", "wearing") and sentence[opener - 1].animate
    someone = any(sentence[at].animate for at in range(sentence.first, opener))
    if not someone or lead.word not in PLACING:
        return False
    if after.word == "with":  # "at a table with a cat on his lap"
        return sentence.has(frozenset({"his", "her"}), end, sentence.clause_end(end))
    verb = sentence[end + 1 + (sentence[end + 1].tag == "adv")]
    is_parallel = after.word in ("and", "while") and sentence[opener - 1].tag == "ing"
    return (after.tag == "comma" or is_parallel) and (
        verb.tag == "ing" or verb.word in _SAID_OF_PEOPLE
    )


def _is_independent(sentence: Sentence, comma: int) -> bool:
    """Whether a clause follows that needs nothing from the words before it."""
    if sentence.has(POINTING_BACK | {"other"}, comma, sentence.end):
        return False
    joined = sentence[comma + 1].word in ("and", "while") and sentence[comma + 2].tag != "ing"
    return joined and sentence.clause_start(comma + 2) == comma + 2


def _opening_clause(sentence: Sentence, claim: int) -> Cut | None:
    """Cuts "Next to the bottle, " or "A bottle is on the left, and "."""
    first, end = sentence.first, sentence.end
    comma = next((at for at in range(first, end) if sentence[at].tag == "comma"), first)
    if comma < claim or sentence.has(POINTING_BACK | {"other"}, comma, end):
        return None
    if sentence[first].tag == "prep" and not sentence.has_verb(first, comma):
        subject = (
            comma + 2 if sentence[comma + 1].word == "there" else sentence.phrase_end(comma + 1)
        )
        if subject and sentence.is_finite(subject):
            return Cut("phrase", (drop(sentence, first, comma + 1),))
    elif sentence.has_verb(first, comma) and _is_independent(sentence, comma):
        return Cut("clause", (drop(sentence, first, comma + 2),))
    return None


def _closing_clause(sentence: Sentence, claim: int) -> Cut | None:
    """Ends the sentence at the last break before the claim: ", and a bottle is on the table"."""
    for at in range(claim - 1, sentence.first, -1):
        token, after = sentence[at], sentence[at + 1]
        if token.tag == "comma":
            continues = after.tag in ("ing", "ed", "clause") or after.word in ADDING
            continues |= _is_remark(sentence, at)
            breaks = continues or sentence.clause_start(at + 2) == at + 2
        else:
            breaks = token.word in ("while", "that", "which", "who", "where", "with")
            breaks |= token.word == "as" and after.word in ("he", "she", "it", "they")
        if breaks and sentence[at - 1].tag != "comma" and sentence.stands_alone(at):
            if token.word == "with" and not sentence.has_verb(sentence.first, at):
                continue
            return Cut("clause", (drop(sentence, at, sentence.end),))
    return None


def _is_remark(sentence: Sentence, comma: int) -> bool:
    opener, after = sentence[comma + 1], sentence[comma + 2]
    is_item = opener.tag in ("det", "number") and after.tag in ("noun", "adj")
    is_item = is_item and not after.word.endswith("ing")
    return opener.word in _OPENS_REMARK | {"as well as"} and not is_item


def _closing_place(sentence: Sentence, claim: int) -> Cut | None:
    """Ends the sentence before the place that holds the claim: "by the window of a truck"."""
    for at in range(claim - 1, sentence.first, -1):
        if sentence.is_finite(at) or sentence[at].tag in ("comma", "conj", "clause"):
            return None
        if sentence[at].word in PLACING and (opener := _phrase_opener(sentence, at + 1)):
            opener -= sentence[opener - 1].tag == "comma"
            if sentence.has_verb(sentence.first, opener) and sentence.stands_alone(opener):
                return Cut("phrase", (drop(sentence, opener, sentence.end),))
    return None


def _between(sentence: Sentence, start: int) -> Cut | None:
    """Half of "between a bear and a lamp" means nothing, so all of it goes."""
    leads = (at for at in range(start - 1, sentence.first, -1) if sentence[at].word == "between")
    if (lead := next(leads, None)) is None or not (end := sentence.phrase_end(lead + 1)):
        return None
    if sentence[end].word == "and":
        end = sentence.phrase_end(end + 1)
    if not end or end <= start:
        return None
    opener = lead - (sentence[lead - 1].word == "in")
    opener -= sentence[opener - 1].tag == "ed" and sentence[opener - 2].tag in (*NOMINAL, "comma")
    opener -= sentence[opener - 1].tag == "comma"
    is_placed = sentence[opener - 1].tag in NOMINAL
    if sentence.is_finite(end) and is_placed and not sentence.has_verb(sentence.first, opener):
        return Cut("phrase", (drop(sentence, opener, end),))
    # "A cat is sitting." is not worth a true thing.
    if not is_placed and sentence.true_things(sentence[lead].start, sentence[end - 1].end):
        return None
    if not sentence.stands_alone(opener) or _needs_place(sentence, opener):
        return None
    stop = end if _is_independent(sentence, end) and sentence[end].tag == "comma" else sentence.end
    return Cut("phrase", (drop(sentence, opener, stop),))
