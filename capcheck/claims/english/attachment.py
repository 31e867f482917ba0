"""Which thing a verb, an adjective or a place is said of. Each rule gives None when in doubt."""

from collections.abc import Collection

from capcheck.claims.english.statement import Statement
from capcheck.claims.english.tokens import Token
from capcheck.claims.lexicon import stem, words

# No rule looks further than this many tokens, or climbs through more phrases.
REACH, DEPTH = 16, 5

_NOMINAL = ("noun", "name")
_IN_PHRASE = ("det", "number", "adj", "noun", "name", "owner", "adv")
_FINITE = ("be", "aux", "verb")
_OPENS = ("edge", "comma", "clause", "mark", "be")
_INTRODUCES = ("including", "such as", "as", "like", "has", "have")
_PARTICLES = ("up", "down", "out", "off")
_ADVERBIAL = ("visible", "present", "close", "closer", "high", "low", "more", "right", "asleep")
_MANNERS = ("cross-legged", "barefoot", "flat", "tall", "motionless")
_DEPTHS = ("background", "foreground", "distance")
_BESIDE = ("near", "next to", "beside", "behind", "in front of", "by", "alongside")


def is_worn(noun: Token) -> bool:
    return noun.head in words("worn")


def is_of_body(noun: Token) -> bool:
    return noun.lemma in words("body parts", "of a body")


def phrase_lead(tokens: list[Token], noun: int) -> int:
    """The position before the whole phrase, with its determiners, owners and "a group of"."""
    at = noun
    while noun - at < REACH:
        token, before = tokens[at], tokens[at - 1]
        if before.word == "of" and _is_amount(tokens[at - 2]):
            at -= 2
        elif token.tag == "pron":
            break
        elif token.tag in ("det", "number"):
            if before.tag not in ("det", "number", "owner"):
                break
            at -= 1
        elif before.tag in _IN_PHRASE and (before.tag != "adv" or token.tag in ("adj", "adv")):
            at -= 1
        elif before.tag in ("conj", "comma") and token.tag in ("adj", "conj"):
            if tokens[at - 2].tag not in ("adj", "comma") or tokens[at - 3].tag == "be":
                break
            at -= 1
        else:
            break
    return at - 1


def _is_amount(token: Token) -> bool:
    is_part = token.lemma in ("part", "view", "shot", "close up", "close-up", "closeup")
    counted = token.tag in ("det", "number") or token.lemma in words("amounts", "pictures")
    return is_part or counted


def thing_from(said: Statement, start: int) -> int | None:
    """The thing whose phrase starts here."""
    tokens = said.tokens
    for noun in range(start, start + REACH):
        if noun in said.things and tokens[noun + 1].tag != "owner":
            return noun if phrase_lead(tokens, noun) == start - 1 else None
    return None


def verbs_before(tokens: list[Token], at: int) -> int:
    """Where the verbs and adverbs start that lead up to a position: "can also be seen lying"."""
    start = at
    while at - start < REACH:
        token = tokens[start - 1]
        is_particle = token.word in _PARTICLES and tokens[start - 2].tag in ("verb", "ing", "ed")
        is_verbal = token.tag in (*_FINITE, "ing", "ed", "adv") or token.word in _ADVERBIAL
        is_verbal |= token.word in _MANNERS and tokens[start - 2].tag in ("verb", "ing", "ed")
        if not (is_verbal or is_particle or (token.tag == "to" and tokens[start].tag == "be")):
            break
        start -= 1
    return start


def last_verb(tokens: list[Token], at: int) -> str | None:
    """The stem of the verb that governs a position, if one comes just before it."""
    verbs = (tokens[index] for index in reversed(range(verbs_before(tokens, at), at)))
    verb = next((one for one in verbs if one.tag in (*_FINITE, "ing", "ed")), None)
    return None if verb is None else "be" if verb.tag == "be" else stem(verb.word)


def subject_before(
    said: Statement, at: int, through: Collection[str] = (), nearest: bool = False
) -> int | None:
    """The thing that the words from `at` on are said of.

    Straight after "a cat on a chair", they are said of the cat if "on" is in `through`, and
    otherwise of the chair if the `nearest` will do.
    """
    noun = _Climb(said, through, nearest).subject(at, DEPTH)
    return noun if noun in said.things else None


class _Climb:
    def __init__(self, said: Statement, through: Collection[str], nearest: bool) -> None:
        self.tokens, self.things = said.tokens, said.things
        self.through, self.nearest = through, nearest

    def subject(self, at: int, depth: int) -> int | None:
        tokens = self.tokens
        start = verbs_before(tokens, at)
        verbs = [one for one in tokens[start : at + 1] if one.tag in (*_FINITE, "ing", "ed")]
        is_finite = bool(verbs) and verbs[0].tag in _FINITE and verbs[0].word != "being"
        noun = start - 1
        if tokens[noun].word in ("who", "which", "that"):
            noun, is_finite = noun - 1 - (tokens[noun - 1].tag == "comma"), False
        elif tokens[noun].word in (",", "and", "while") and verbs and depth:
            return self._doer(noun - 1 - (tokens[noun - 1].tag == "comma"), verbs[0], depth)
        if not depth or not self._ends_phrase(noun):
            return None
        if is_finite:
            return self._clause_subject(noun, depth)
        return self._described(noun, verbs[0] if verbs else None, depth)

    def _ends_phrase(self, at: int) -> bool:
        return at in self.things or self.tokens[at].tag in (*_NOMINAL, "pron", "adj")

    def _is_alive(self, noun: int | None) -> bool:
        return noun in self.things and self.things[noun].noun.animate

    def _opens(self, lead: int) -> bool:
        token = self.tokens[lead]
        presents = token.tag in ("verb", "ing") and stem(token.word) in words("presenting verbs")
        return presents or token.tag in _OPENS or token.word in _INTRODUCES

    def _doer(self, end: int, verb: Token, depth: int) -> int | None:
        """Of "a man sits on a bench, holding a cup": the one living thing that it could be."""
        if not self._ends_phrase(end):
            noun = self.subject(end + 1, depth - 1) if self.tokens[end].tag != "edge" else None
        elif verb.tag == "ed" and self._opens(phrase_lead(self.tokens, end)):
            return end
        else:
            noun = self._top(end, depth)
        if noun is None or not self._is_alive(noun):
            return None
        return None if any(map(self._is_alive, range(noun + 1, end + 1))) else noun

    def _top(self, noun: int, depth: int) -> int | None:
        """The head of a chain of phrases."""
        lead = phrase_lead(self.tokens, noun)
        if self._opens(lead) or self._is_alive(noun):
            return noun if self._opens(lead) else None
        before = verbs_before(self.tokens, lead) - 1
        before -= self.tokens[before].tag == "comma"
        return self._top(before, depth - 1) if depth and self._ends_phrase(before) else None

    def _clause_subject(self, noun: int, depth: int) -> int | None:
        """Of "the man with a hat stands"."""
        tokens = self.tokens
        lead = phrase_lead(tokens, noun)
        if self._opens(lead) or tokens[lead].tag in _NOMINAL:
            return noun
        if tokens[lead].tag == "conj":
            if self._follows_verb(lead) or not self._ends_phrase(lead - 1):
                return noun
            if not is_worn(tokens[noun]):
                first = phrase_lead(tokens, lead - 1)
                return noun if self._opens(first) and tokens[lead].word != "or" else None
        start = verbs_before(tokens, lead)
        if not depth or any(token.tag in _FINITE for token in tokens[start : lead + 1]):
            return None
        return self._clause_subject(start - 1, depth - 1) if self._ends_phrase(start - 1) else None

    def _follows_verb(self, at: int) -> bool:
        is_paused = self.tokens[at - 1].tag == "comma"
        return is_paused or any(t.tag in _FINITE for t in self.tokens[max(at - 2 * REACH, 0) : at])

    def _described(self, noun: int, verb: Token | None, depth: int) -> int | None:
        """Of a participle, or with no verb of a place, that comes straight after a noun."""
        tokens = self.tokens
        lead = phrase_lead(tokens, noun)
        link = tokens[lead]
        if self._opens(lead):
            return noun
        if link.tag == "conj":
            if tokens[lead - 1].tag == "comma" or not self._ends_phrase(lead - 1):
                return noun
            first = self._described(lead - 1, verb, depth - 1) if depth else None
            if is_worn(tokens[noun]) and first != lead - 1:
                return first
            is_own = first == lead - 1 or self.nearest or (verb and self._is_alive(noun))
            return noun if is_own else None
        host = self.subject(lead, depth - 1)
        is_dress = is_worn(tokens[noun]) or (tokens[noun].tag == "adj" and link.word == "in")
        if link.word == "of" or (is_dress and self._is_alive(host)):
            return host
        if link.word == "with" and host is not None and not self._is_alive(host):
            return noun
        if verb is None:
            is_through = link.word in self.through or stem(link.word) in self.through
            return host if is_through else noun if self.nearest else None
        if self._is_alive(noun):
            return noun if link.word in _BESIDE else None
        if verb.word in ("made", "painted"):
            return noun
        if verb.tag == "ing" and self._is_alive(host):
            # A cake can sit, too.
            is_deed = stem(verb.word) not in words("resting verbs", "moving verbs")
            return host if is_deed or link.word in ("in", "on", "at") else None
        return noun if self.nearest and link.word == "with" else None


def opens_clause(tokens: list[Token], at: int) -> bool:
    """Whether nothing comes before a phrase in its clause but a participle or an adverb."""
    start = verbs_before(tokens, at)
    if any(token.tag in _FINITE for token in tokens[start:at]):
        return False
    before = tokens[start - 1]
    if before.word == "and":  # Not "on the sofa and under the table".
        return tokens[start - 2].tag == "comma" or any(
            token.tag in _FINITE for token in tokens[at : at + REACH]
        )
    if before.word in _DEPTHS and tokens[start - 3].word == "in":
        return opens_clause(tokens, start - 3)
    if before.tag == "comma":  # Only after "Meanwhile," or "In the background,".
        opening = tokens[:start]
        first = next(token for token in opening if token.tag not in ("edge", "mark"))
        return first.tag in ("adv", "prep", "to") and all(t.tag not in _FINITE for t in opening)
    return before.tag in ("edge", "mark") or before.word in ("while", "whereas", "but")


def subject_after(said: Statement, at: int) -> int | None:
    """The thing that follows an opening phrase: ", there is a dog" or "stands a lamp"."""
    tokens = said.tokens
    at += tokens[at].word in (",", ":", "-", "\u2013", "\u2014")
    if tokens[at].word == "in" and tokens[at + 2].word in _DEPTHS:
        at += 3 + (tokens[at + 3].tag == "comma")
    at = after_aside(tokens, at)
    if tokens[at].word in ("there", "we", "you") or tokens[at + 1].word == "can":
        at += 1
    while _only_presents(tokens[at]) and thing_from(said, at) is None:
        at += 1
    return thing_from(said, at)


def after_aside(tokens: list[Token], at: int) -> int:
    """Past "partially out of focus," and "behind the desk,"."""
    if tokens[at - 1].tag != "comma" or tokens[at].tag not in ("adv", "prep", "ed"):
        return at
    for end, token in enumerate(tokens[at : at + REACH], at):
        if token.tag in (*_FINITE, "comma"):
            return end + 1 if token.tag == "comma" else at
    return at


def _only_presents(token: Token) -> bool:
    if token.tag in ("verb", "noun", "ed"):  # "Stands" and "rests" can be taken for nouns.
        return stem(token.word) in words("resting verbs", "moving verbs") or token.lemma == "rise"
    return token.tag in ("be", "aux", "adv", "to")
