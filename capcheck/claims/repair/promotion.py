"""Puts the next thing that a sentence introduces in the place of a false one.

"The image shows a table with a cake on it" still says that the image shows a cake.
"""

from capcheck.claims.lexicon import words
from capcheck.claims.repair.cuts import Cut, is_fragile
from capcheck.claims.repair.grammar import (
    ADDING,
    CONTAINERS,
    JOINING,
    NOMINAL,
    PLACING,
    POINTING_BACK,
    RELATIVE,
    Sentence,
)
from capcheck.core.wording import with_article

_POINTS = POINTING_BACK | {"other", "the other", "second", "same", "there"}
# "A table with a cake" and "a man riding a horse" say that both things are there.
_LINKS = PLACING | ADDING | JOINING | {"by", "of", "to"}
_AROUND_BOTH = frozenset({"in", "at", "near", "next to", "beside", "in front of"})
# What follows these is an effect, and no thing beside the host: "adding a touch of greenery".
_COMMENTS = frozenset(
    {"adding", "creating", "giving", "making", "offering", "providing", "forming"}
)


def without_host(sentence: Sentence, first: int, last: int) -> Cut | None:
    start = sentence.phrase_start(first)
    lead = start - 1 - (sentence[start - 1].word == "also")
    is_shown = _shows(sentence, lead, start)
    is_listed = sentence[lead].word in ADDING | {"has", "have"} and lead > sentence.first
    if is_fragile(sentence, first) or not (is_shown or is_listed):
        return None
    worn = False
    for at in range(last + 2, sentence.end):
        link = sentence[at - 1]
        if sentence.is_finite(at - 1) or link.tag in ("clause", "to") or link.word in _COMMENTS:
            return None
        if not (end := _new_thing(sentence, at)):
            continue
        if _is_worn(sentence, last, at, end):
            worn = True
            continue
        if worn and link.word in JOINING:
            continue
        if link.word == "of" and sentence[at - 2].lemma not in CONTAINERS:
            return None
        is_sibling = link.word in JOINING
        if (is_shown or is_sibling) and (link.word in _LINKS or link.tag == "ing"):
            return _promoted(sentence, start, last, at, end)
    return None


def _shows(sentence: Sentence, lead: int, start: int) -> bool:
    """Whether the words before the thing say no more than that it is in the picture."""
    if start == sentence.first:
        return not sentence.has_verb(start, sentence.end)
    verb = sentence[lead]
    subject = sentence[lead - 1 - (sentence[lead - 1].word == "also")]
    if subject.word == "there":
        return verb.word in ("is", "are") and not _is_placed(sentence, lead - 1)
    is_whole = subject.lemma in words("pictures", "places") or subject.lemma in ("scene", "room")
    return is_whole and (verb.lemma in words("presenting verbs") or verb.word == "has")


def _is_placed(sentence: Sentence, there: int) -> bool:
    """After "On the desk, there is a lamp near a bed", the bed is not on the desk."""
    before = sentence.tokens[sentence.first : there]
    is_placed = any(token.word in PLACING for token in before)
    return is_placed and not any(token.lemma in words("pictures") for token in before)


def _new_thing(sentence: Sentence, start: int) -> int | None:
    """The end of the phrase that starts here, if it names a claimed thing for the first time."""
    end = sentence.phrase_end(start)
    if not end or not any(start <= noun < end for noun in sentence.things):
        return None
    opener, noun = sentence[start], sentence[end - 1]
    if sentence.has(_POINTS | {"the", "this", "that", "'s"}, start, end):
        return None
    if sentence[end].tag == "ed" and sentence[end + 1].tag in ("noun", "adj"):
        return None  # "a leaf filled tree"
    if opener.tag in ("det", "number") or sentence.is_plural(start):
        return end
    # A bare singular has its article elsewhere, unless it needs none, as "grass" does.
    return end if with_article(noun.word) == noun.word else None


def _is_worn(sentence: Sentence, host: int, start: int, end: int) -> bool:
    """What a missing man wears is missing too."""
    link = sentence[start - 1].word
    if "wearing" in (link, sentence[start - 2].word) or sentence[start - 2].word == "dressed":
        return True
    is_on_host = start - 2 == host and sentence[host].head in words("people")
    return is_on_host and link == "in" and sentence[end - 1].lemma not in words("places")


def _promoted(sentence: Sentence, start: int, last: int, at: int, end: int) -> Cut | None:
    stop = _kept_until(sentence, last, at, end)
    if stop is None or not sentence.true_things(sentence[at].start, sentence[stop - 1].end):
        return None
    changes = [(sentence[start].start, sentence[at].start, "")]
    verb = sentence[start - 1 - (sentence[start - 1].word == "also")]
    if verb.word in ("is", "are"):
        changes.insert(0, (verb.start, verb.end, "are" if sentence.is_plural(at) else "is"))
    if stop < sentence.end:
        changes.append((sentence[stop - 1].end, sentence[sentence.end - 1].end, ""))
    return Cut("phrase", tuple(changes))


def _kept_until(sentence: Sentence, host: int, start: int, end: int) -> int | None:
    """Where the words end that are about the promoted thing, and not about its host."""
    link = sentence[start - 1]
    is_sibling = link.word in JOINING
    if is_sibling and sentence.has_verb(end, sentence.clause_end(end)):
        return None  # A clause of its own.
    holds = is_sibling or (link.word in ADDING and not sentence[host].animate)
    stop = end
    while stop < sentence.end:
        at = stop + (sentence[stop].tag == "comma")
        is_described = sentence[at].tag in ("ing", "ed") or sentence[at].word == "full"
        at += holds and at == stop and is_described
        joint = sentence[at]
        joins = joint.word in JOINING or (at > stop and joint.tag not in ("prep", "ing", "ed"))
        is_aside = sentence[stop].tag == "comma" and not joins
        if is_aside and joint.word not in ("including", "such as"):
            break
        if joins or is_aside:
            at += joint.word in JOINING or is_aside
        elif joint.word in PLACING or (joint.word in ADDING | {"of", "by"} and holds):
            at += 1
        else:
            break
        further = sentence.phrase_end(at)
        if not further or sentence.has(_POINTS | RELATIVE, stop, further):
            break
        if sentence.is_finite(further) or (joins and sentence[further].tag in ("ing", "ed")):
            break
        # A man who rides a wave on a surfboard is on the surfboard, and the wave is not.
        is_shared = joint.word in _AROUND_BOTH or (
            joint.word == "on" and sentence[further - 1].lemma in words("places")
        )
        if link.tag == "ing" and joint.word in PLACING and not is_shared:
            break
        stop = further
    # Half of a list lacks its "and".
    commas = [at for at in range(end, stop) if sentence[at].tag == "comma"]
    commas = [at for at in commas if sentence[at - 1].tag in NOMINAL]
    if commas and sentence[commas[-1] + 1].tag != "prep":
        return stop if sentence.has(JOINING, commas[-1], stop) else commas[0]
    return stop
