"""Cuts what is said of a thing (its number, side, words or relation), and keeps the thing."""

from capcheck.claims.english.attachment import after_aside, opens_clause, phrase_lead, verbs_before
from capcheck.claims.english.positions import places
from capcheck.claims.english.texts import is_quotation, writings
from capcheck.claims.lexicon import stem, words
from capcheck.claims.repair.cuts import Cut, drop, phrase_stop, without_modifier
from capcheck.claims.repair.grammar import JOINING, NEGATIONS, NOMINAL, SELF_SUFFICIENT, Sentence

_PLURAL_VERB = {"is": "are", "was": "were", "has": "have", "'s": " are"}
# Of "one on the left and another on the right", no half stands without its place.
_OF_SEVERAL = ("one", "another", "other")
_SHOWN = ("visible", "seen", "present", "shown", "pictured")


def _swap(sentence: Sentence, start: int, end: int, new: str) -> tuple[int, int, str]:
    return sentence[start].start, sentence[end - 1].end, new


def _cut(sentence: Sentence, *changes: tuple[int, int, str]) -> Cut | None:
    """Markdown's emphasis goes with the words that it was around."""
    text, whole = sentence.text, []
    for start, end, new in changes:
        opened = len(text[:start]) - len(text[:start].rstrip("*"))
        if text[start:end].count("*" * (opened or 1)) % 2 and opened:
            start -= opened
        closed = len(text[end:]) - len(text[end:].lstrip("*"))
        if closed and text[start:end].count("*" * closed) % 2:
            end += closed
        elif closed and opened:
            start, end = start - opened, end + closed
        if any(text[start:end].count(mark) % 2 for mark in ("**", "*")):
            return None
        if text[start:end].count("(") != text[start:end].count(")"):
            return None
        whole.append((start, end, new))
    return Cut("phrase", tuple(sorted(whole)))


def _noun_after(sentence: Sentence, at: int) -> int | None:
    return min((noun for noun in sentence.things if noun >= at), default=None)


def without_count(sentence: Sentence, first: int, last: int) -> Cut | None:
    """So "three dogs run" becomes "dogs run", and "there is one dog" "there is a dog"."""
    noun = _noun_after(sentence, last + 1)
    if noun is None or sentence.has(NEGATIONS, sentence.first, first):
        return None
    if sentence[last].word in ("single", "lone", "solitary") and first == last:
        return _cut(sentence, (sentence[first].start, sentence[last + 1].start, ""))
    if sentence[first - 1].word == "of" and sentence[first - 2].word == "total":
        first -= 3
    is_opened = sentence[first - 1].tag in ("det", "owner")
    article = "a " * (sentence[last].word in ("one", "1", "single") and not is_opened)
    is_listed = sentence[first - 1].tag in ("conj", "comma") and sentence[first - 2].tag != "edge"
    if not article and is_listed and any(sentence[at].tag == "number" for at in range(first)):
        article = "some "  # "Four adults and children" would count them together.
    changes = [(sentence[first].start, sentence[last + 1].start, article)]
    if sentence[last].word == "of":
        if is_opened and sentence[first - 1].word not in ("the", "his", "her", "their"):
            return None
        changes += _plural_verbs(sentence, first, noun)
    return _cut(sentence, *changes)


def _plural_verbs(sentence: Sentence, first: int, noun: int) -> list[tuple[int, int, str]]:
    """So "a herd of cows is grazing" becomes "cows are grazing"."""
    if sentence[first - 2].word == "there":
        verbs = [first - 1]
    elif sentence[first - 1].tag in ("edge", "comma", "clause", "conj"):
        finite = [at for at in range(noun, sentence.clause_end(noun)) if sentence.is_finite(at)]
        verbs = finite[:1] + [at for at in finite[1:] if sentence[at - 1].word == "and"]
    else:
        verbs = [noun + 2] * (sentence[noun + 1].word in ("that", "which"))
    forms = ((at, sentence[at].word) for at in verbs if sentence.is_finite(at))
    return [
        _swap(sentence, at, at + 1, _PLURAL_VERB.get(word) or stem(word))
        for at, word in forms
        if word.endswith("s")
    ]


def without_position(sentence: Sentence, first: int) -> Cut | None:
    found = list(places(sentence.tokens))
    for place in found:
        if not place.first <= first < place.end:
            continue
        if sentence[verbs_before(sentence.tokens, place.first) - 1].word in _OF_SEVERAL:
            return None
        if place.match["holds"] and not place.match["link"]:
            return _there_is(sentence, place.first, place.end)
        if place.match["fills"] and sentence.is_finite(place.first):
            return _is_visible(sentence, place.first, place.end)
        end = place.token(place.match.start("holds") + 1) if place.match["holds"] else place.end
        is_listed = sentence[end].word == "and" and place.first - 1 in sentence.things
        if is_listed and place is not found[-1]:  # "A cat and a dog on the right" places both.
            return _cut(sentence, (sentence[place.first - 1].end, sentence[end - 1].end, ","))
        return without_adjunct(sentence, place.first, end)
    return without_modifier(sentence, first, first)


def without_setting(sentence: Sentence, first: int, last: int) -> Cut | None:
    after = sentence[last + 1]
    if sentence[first].tag == "prep" or after.tag not in ("noun", "adj", "comma", "conj"):
        before = sentence[first - 1]
        is_needed = before.tag in ("be", "conj", "det", "ed") and before.word not in SELF_SUFFICIENT
        is_needed |= sentence[first].tag == "noun"  # "a calm sunset over the sea"
        return None if is_needed else without_adjunct(sentence, first, last + 1)
    noun = next((at for at in range(last + 1, sentence.end) if sentence[at].tag == "noun"), None)
    if noun is None or phrase_lead(sentence.tokens, noun) >= first:
        is_adverb = sentence[first].tag == "adv" and sentence[first - 1].tag not in ("be", "det")
        return without_adjunct(sentence, first, last + 1) if is_adverb else None
    lead = phrase_lead(sentence.tokens, noun)
    if sentence[noun].word in words("times"):  # "On a day" says nothing.
        is_adjunct = sentence[lead].word in ("on", "in", "during")
        return without_adjunct(sentence, lead, noun + 1) if is_adjunct else None
    first -= sentence[first - 1].tag in ("comma", "conj") and after.tag == "noun"
    if sentence[first].tag in ("comma", "conj"):
        return _cut(sentence, drop(sentence, first, last + 1))
    end = last + 1 + (after.tag in ("comma", "conj"))
    return _cut(sentence, (sentence[first].start, sentence[end].start, ""))


def without_dress(sentence: Sentence, first: int, last: int) -> Cut | None:
    """So "a man dressed in black" becomes "a man"."""
    link = first - 1 - (sentence[first - 1].word == "all")
    if sentence[link].word not in ("in", "wearing") or sentence[last + 1].tag in ("adj", *NOMINAL):
        return None
    link -= sentence[link - 1].word == "all"
    link -= sentence[link - 1].word in ("dressed", "clad")
    is_aside = sentence[link - 1].tag in ("noun", "comma") and sentence[last + 1].tag != "conj"
    is_modifier = any(start <= first < noun for noun, start in sentence.things.items())
    return _set_aside(sentence, link, last + 1) if is_aside and not is_modifier else None


def without_text(sentence: Sentence, first: int, last: int) -> Cut | None:
    """So 'a sign that reads "OPEN"' becomes "a sign"."""
    found = list(writings(sentence.text, sentence.tokens))
    writing = next((one for one in found if one.first == first), None)
    if writing is None:
        return None
    end = _after_lettering(sentence, last + 1)
    if sentence[end].tag == "noun" and (last + 1 == end):  # 'a "STOP" sign'
        start = sentence[writing.cue].start
        return _cut(sentence, (start, sentence[end].start, ""))
    fellows = [one for one in found if one.cue == writing.cue]
    if writing != fellows[0]:
        joint = first - 1 - (sentence[first - 2].tag == "comma")
        is_joined = sentence[first - 1].word in JOINING | {","}
        changes = [drop(sentence, joint, end)]
        if (
            len(fellows) > 2
            and writing == fellows[-1]
            and sentence[fellows[-2].first - 1].tag == "comma"
        ):
            changes.append(_swap(sentence, fellows[-2].first - 1, fellows[-2].first, " and"))
        cut = _cut(sentence, *changes) if is_joined else None
    elif len(fellows) > 1:
        cut = _cut(sentence, (sentence[first].start, sentence[fellows[1].first].start, ""))
    else:
        cut = _without_only_text(sentence, writing.cue, end)
    stop = sentence.text[sentence[last].end - 2]
    is_closing = end == len(sentence.tokens) - sentence.first and stop in ".!?"
    if cut and is_closing and is_quotation(sentence.text, sentence[last]):
        *others, (start, finish, new) = cut.changes
        return Cut(cut.part, (*others, (start, finish, new + "." * (finish == len(sentence.text)))))
    return cut


def _after_lettering(sentence: Sentence, at: int) -> int:
    """Past "written on it in white letters"."""
    at += sentence[at].word in words("written")
    while sentence[at].word in ("on", "across", "in"):
        if sentence[at + 1].word in ("it", "them"):
            at += 2
            continue
        ends = (i for i in range(at + 1, sentence.end) if sentence[i].tag == "noun")
        noun = next((i for i in ends if sentence[i + 1].tag != "noun"), None)
        is_part = noun is not None and sentence[noun].lemma in words("writing nouns", "lettered")
        if noun is None or not is_part or phrase_lead(sentence.tokens, noun) != at:
            break
        at = noun + 1
        if sentence[at].word == "of":
            at = sentence.phrase_end(at + 1) or at
    return at


def _without_only_text(sentence: Sentence, cue: int, end: int) -> Cut | None:
    start = verbs_before(sentence.tokens, cue)
    lead = sentence[start - 1]
    if lead.word in ("that", "which", "with", "and"):
        start -= 1
        if lead.word == "with" and sentence[start - 1].tag in ("ed", "ing", "verb"):
            return None
    elif sentence.has_verb(start, cue + 1):
        is_alone = lead.tag in NOMINAL and (end == sentence.end or sentence[end].tag == "comma")
        has_thing = any(noun < start for noun in sentence.things)
        return _is_visible(sentence, start, end) if is_alone and has_thing else None
    elif sentence[cue].tag == "det" and lead.tag not in NOMINAL:
        return None
    if sentence[end].word in JOINING and lead.word == "with":  # "with a number and a logo"
        return _cut(sentence, (sentence[cue].start, sentence[end + 1].start, ""))
    return _set_aside(sentence, start, end) if start > sentence.first else None


def without_relation(sentence: Sentence, first: int, last: int) -> Cut | None:
    """So "a cat under a table" becomes "a cat and a table"."""
    others = (at for at in sentence.things if at > last and sentence[at + 1].tag != "owner")
    if not (other := min(others, default=0)) or sentence.has(NEGATIONS, sentence.first, first):
        return None
    end = other + 1
    if sentence[end].word == "of":
        end = sentence.phrase_end(end + 1) or sentence.end
    if opens_clause(sentence.tokens, first):
        return without_adjunct(sentence, first, end)
    start = verbs_before(sentence.tokens, first)
    start -= sentence[start - 1].word in ("that", "which", "who")
    is_verb = sentence[first].tag in ("verb", "ing")
    is_posture = any(
        sentence[at].tag in ("ing", "verb")
        and stem(sentence[at].word) not in words("placing verbs")
        for at in range(start, first)
    )
    is_subject = start - 1 in sentence.things and not sentence.has_verb(sentence.first, start)
    is_posture = is_posture and sentence[start - 1].animate
    if is_subject and not is_posture and not sentence.has(JOINING, sentence.first, start):
        joint = _swap(sentence, start, last + 1, "and")
        is_finite = sentence.is_finite(start) and sentence[start - 1].tag in NOMINAL
        if is_finite and end == sentence.end:
            return _cut(sentence, joint, (sentence[end - 1].end,) * 2 + (" are visible",))
        is_over = end == sentence.end or sentence[end].tag == "prep"
        if not is_finite and is_over and not sentence.has_verb(end, sentence.end):
            return _cut(sentence, joint)
    stop = end if _goes_on_alone(sentence, start, first, end) else None
    stop = stop or phrase_stop(sentence, start if is_verb else first, last + 1, end) or end
    if not is_verb:
        return without_adjunct(sentence, first, stop)
    if sentence[start - 1].word in ("and", "while"):
        return _set_aside(sentence, start - 1, stop)
    if sentence.is_finite(start):
        return _is_visible(sentence, start, stop) if is_subject and stop == sentence.end else None
    return _set_aside(sentence, start, stop)


def _goes_on_alone(sentence: Sentence, start: int, first: int, end: int) -> bool:
    """Whether what follows the second thing is not about it."""
    if sentence.has(frozenset({"it", "its", "them", "their"}), end, sentence.end):
        return False
    if sentence[end].tag == "comma":
        return sentence[end + 1].tag in ("ing", "adj") and not sentence[end - 1].animate
    return start == first and sentence[end].word == "and" and sentence[end + 1].tag == "det"


def without_adjunct(sentence: Sentence, start: int, end: int) -> Cut | None:
    """Removes a phrase that says where or when, with the verbs that say nothing without it."""
    if sentence.has(NEGATIONS, sentence.first, start):
        return None
    if opens_clause(sentence.tokens, start):
        return _without_opening(sentence, verbs_before(sentence.tokens, start), end)
    verbs = verbs_before(sentence.tokens, start)
    is_alive = any(sentence[at].animate for at in range(sentence.first, verbs))
    while start > verbs and _is_idle(sentence, start - 1, is_alive):
        start -= 1
    if start > verbs and not _needs_place(sentence, start - 1):
        return _set_aside(sentence, start, end)
    if not sentence.has_verb(verbs, end) or sentence[verbs].word == "being":
        return _set_aside(sentence, verbs - (sentence[verbs - 1].word in ("and", "while")), end)
    if sentence[verbs - 1].word in ("that", "which", "who", "and"):
        return _set_aside(sentence, verbs - 1, end)
    if sentence[verbs - 1].word == "there" or not sentence.has_verb(verbs, max(start, verbs) + 2):
        return _set_aside(sentence, start, end)
    return _is_visible(sentence, verbs, end)


def _is_idle(sentence: Sentence, at: int, is_alive: bool) -> bool:
    token = sentence[at]
    if token.tag in ("adv", "adj", "to"):
        return token.word not in (*_SHOWN, "also", "together", "outdoors", "indoors", "asleep")
    idle = words("placing verbs") if is_alive else words("placing verbs", "idle verbs")
    return stem(token.word) in idle


def _needs_place(sentence: Sentence, at: int) -> bool:
    return sentence[at].tag in ("be", "aux") or sentence[at].word == "also"


def _set_aside(sentence: Sentence, start: int, end: int) -> Cut | None:
    """Drops words, with the commas that set them off."""
    if sentence[start - 1].tag == "comma":
        start -= 1
        end += sentence[end].tag == "comma" and sentence.is_finite(end + 1)
    elif sentence[start - 1].word == "(" and sentence[end].word == ")":
        start, end = start - 1, end + 1
    return _cut(sentence, drop(sentence, start, end))


def _is_visible(sentence: Sentence, verb: int, end: int) -> Cut | None:
    """So "a lamp stands on the left" becomes "a lamp is visible"."""
    word = sentence[verb + (sentence[verb].tag == "adv")].word
    if word in words("modals"):
        return _cut(sentence, _swap(sentence, verb, end, f"{word} be seen"))
    return _cut(
        sentence, _swap(sentence, verb, end, f"{'is' if word[-1] == 's' else 'are'} visible")
    )


def _without_opening(sentence: Sentence, start: int, end: int) -> Cut | None:
    pause = end
    end += sentence[end].word in (",", ":", "-")
    if end >= sentence.end:
        return None
    if sentence.is_finite(resumed := after_aside(sentence.tokens, end)):
        end = resumed
    subject = end
    while sentence[subject].tag in ("be", "aux", "verb", "ed", "adv") or (
        subject == end and sentence[subject].tag == "noun" and sentence[end + 1].tag == "det"
    ):
        subject += 1
    if sentence[start - 1].tag == "noun":  # "In the foreground on the right, a dog lies."
        return _cut(sentence, drop(sentence, start, pause))
    if subject > end and sentence[subject - 1].tag != "adv":
        return _there_is(sentence, start, subject)
    return _cut(sentence, (sentence[start].start, sentence[end].start, ""))


def _there_is(sentence: Sentence, start: int, subject: int) -> Cut | None:
    verb = "are" if sentence.is_plural(subject) else "is"
    return _cut(sentence, _swap(sentence, start, subject, f"there {verb}"))
