"""The claims of English sentences: things, their colours and materials, and their postures."""

from collections.abc import Iterator, Sequence

from capcheck.claims.english.phrases import MAX_PHRASE_TOKENS, Phrase, concept_of, noun_phrases
from capcheck.claims.english.scope import unasserted
from capcheck.claims.english.senses import is_viewpoint
from capcheck.claims.english.tagger import tag
from capcheck.claims.english.tokens import MARGIN, Token, tokenize
from capcheck.claims.lexicon import is_english, words
from capcheck.core.types import Claim, Span

# Asked about a clock's face or hands, both models look for a person's.
TIMEPIECES, DIAL = ("clock", "clocktower", "wristwatch"), ("face", "hand")


def passage_claims(caption: str, sentences: Sequence[Span], ignored: set[int]) -> list[Claim]:
    # One sentence often has no full stop. The last of several lacks it when a limit cut it short.
    ending = caption[: sentences[-1][1]] if sentences else ""
    cut_off = ending.endswith(("...", "\u2026")) or (
        len(sentences) > 1 and ending[-1].isalnum() and caption[sentences[-2][1] - 1] == "."
    )
    claims: list[Claim] = []
    named: set[str] = set()
    for sentence in sentences:
        unfinished = cut_off and sentence == sentences[-1]
        for claim in _sentence_claims(caption, sentence, ignored, unfinished, named):
            claims.append(claim)
            named.add(claim.concept)
    return claims


def _sentence_claims(
    caption: str, sentence: Span, ignored: set[int], cut_off: bool, known: set[str]
) -> Iterator[Claim]:
    """`cut_off` says that the sentence was left unfinished, so its last phrase may be too.

    `known` holds the concepts that the caption has claimed so far.
    """
    if cut_off:
        sentence = sentence[0], sentence[0] + len(caption[slice(*sentence)].rstrip(". \u2026"))
    tokens = tokenize(caption, sentence, ignored)
    tag(tokens)
    hidden = unasserted(tokens)
    if any(token.lemma in TIMEPIECES for token in tokens):
        hidden = hidden | {at for at, token in enumerate(tokens) if token.lemma in DIAL}

    def claim(first: int, last: int, concept: str, kind: str, *parts: str) -> Claim:
        start, end = tokens[first].start, tokens[last].end
        return Claim(caption[start:end], start, end, concept, kind, *parts)

    for whole in noun_phrases(tokens):
        if whole.last in hidden or _is_doubtful(tokens, whole, cut_off):
            continue
        if not (named := concept_of(tokens, whole)):
            continue
        concept, phrase = named
        if concept not in known and is_viewpoint(tokens, phrase.first, phrase.last):
            continue
        yield claim(phrase.first, phrase.last, concept, "object")
        for first, last in _attributes(tokens, phrase):
            quality = " ".join(token.word for token in tokens[first : last + 1])
            if last not in hidden and not set(quality.split()) & set(concept.split()):
                quality = quality.replace(" ,", ",").replace("-", " ").replace("&", "and")
                yield claim(first, last, f"{quality} {concept}", "attribute", concept, quality)
        if (action := _action(tokens, phrase)) and action[0] not in hidden:
            at, deed = action
            yield claim(at, at, f"{concept} {deed}", "action", concept, deed)


def _before_determiner(tokens: list[Token], phrase: Phrase) -> int:
    index = phrase.first - 1
    for _ in range(2):
        index -= tokens[index].tag in ("det", "number", "name")
    return index


def _is_doubtful(tokens: list[Token], phrase: Phrase, cut_off: bool) -> bool:
    noun, after, later = tokens[phrase.last : phrase.last + 3]
    lead = _before_determiner(tokens, phrase)
    if cut_off and phrase.last + 1 == len(tokens) - MARGIN:
        return True
    # In "a dog kennle", the thing is the word that could not be read.
    is_misspelt = after.tag == "name" and after.word.isalpha() and not is_english(after.word)
    if is_misspelt and not noun.plural and noun.head not in words("people"):
        return True
    # Of "a cup or a bowl", neither need be there.
    if tokens[lead].word == "or" and tokens[lead - 1].tag in ("noun", "comma"):
        return True
    if after.word == "or" and later.word not in ("two", "more"):
        return later.tag in ("det", "number", "adj", "noun")
    # What a bottle holds is a guess.
    is_contents = tokens[lead].word == "of" and tokens[lead - 1].lemma in words("vessels")
    return is_contents and noun.lemma in words("drinks")


def _is_quality(token: Token) -> bool:
    qualities = words("colours", "materials", "patterns")
    return token.word in qualities or _is_colour(token)


def _is_colour(token: Token) -> bool:
    parts = token.word.split("-")
    allowed = words("colours", "shades")
    return any(part in words("colours") for part in parts) and all(
        part in allowed or part in ("and", "colored", "coloured") for part in parts
    )


def _colour_run(tokens: list[Token], first: int, limit: int) -> int | None:
    """The last token of "dark blue" or "red, white and blue", if such a run starts at `first`."""
    last = None
    for index in range(first, limit):
        token = tokens[index]
        joins = last is not None and token.word in ("and", "&", ",")
        if _is_colour(token):
            last = index
        elif not joins and token.word not in words("shades"):
            break
    return last


def _attributes(tokens: list[Token], phrase: Phrase) -> Iterator[tuple[int, int]]:
    if tokens[phrase.last].head in words("people"):
        return  # A colour said of a person is about descent, or about a team.
    index = phrase.first
    while index < phrase.last:
        last = _colour_run(tokens, index, phrase.last)
        if last is None and _is_quality(tokens[index]):
            last = index
        if last is not None and _describes_noun(tokens, index, last):
            yield index, last
        index = (index if last is None else last) + 1
    if tokens[phrase.last + 1].tag == "be" and _is_subject(tokens, phrase):
        yield from _predicate(tokens, phrase.last + 2)


def _describes_noun(tokens: list[Token], first: int, last: int) -> bool:
    """Not so in "red haired doll" and "red or blue bus"."""
    after = tokens[last + 1]
    of_whole = after.word in ("colored", "coloured", "painted") or after.word in words("patterns")
    if after.word.endswith("ed") and after.tag != "noun" and not of_whole:
        return False
    return tokens[first - 1].word != "or"


def _predicate(tokens: list[Token], first: int) -> Iterator[tuple[int, int]]:
    if (tokens[first].word, tokens[first + 1].word) == ("made", "of"):
        first += 2
    elif tokens[first].word in ("painted", "also", "mostly", "mainly", "primarily"):
        first += 1
    last = _colour_run(tokens, first, min(first + 8, len(tokens) - MARGIN))
    if last is None and _is_quality(tokens[first]):
        last = first
    if last is not None and tokens[last + 1].tag != "noun" and tokens[last + 1].word != "or":
        yield first, last


def _is_subject(tokens: list[Token], phrase: Phrase) -> bool:
    """Whether a verb that comes next is about this phrase, and not an earlier one."""
    lead = _before_determiner(tokens, phrase)
    if tokens[lead].tag == "owner":
        return tokens[lead - 2].tag == "det" and tokens[lead - 3].tag == "edge"
    if tokens[lead].word == "of":
        return tokens[lead - 1].lemma in words("amounts", "pictures")
    if tokens[lead].tag == "verb":
        return tokens[lead].lemma in words("presenting verbs")
    if tokens[lead].tag == "conj" and tokens[lead - 1].tag == "noun":
        return tokens[lead - 1].animate and tokens[phrase.last].animate
    return tokens[lead].tag in ("edge", "be", "comma", "conj", "clause", "mark")


def _after_description(tokens: list[Token], phrase: Phrase) -> int:
    """Where the subject's own verb would be: after "in a red shirt" or ", wearing a hat,"."""
    start = phrase.last + 1
    set_off = tokens[start].tag == "comma"
    opener = tokens[start + set_off]
    dresses = opener.word in ("in", "wearing", "dressed")
    if opener.tag != "prep" and not dresses:
        return start
    end = start + set_off + 1
    while end - start < 2 * MAX_PHRASE_TOKENS and _describes(tokens, end):
        end += 1
    within = tokens[start + set_off + 1 : end]
    end += set_off and tokens[end].tag == "comma"
    if tokens[end].tag == "ing":
        # In "a man with a dog sitting", and "a man in a room with a cake sitting", it is not he.
        is_simple = not any(token.animate or token.tag == "prep" for token in within)
        is_dressed = dresses and tokens[phrase.last].head in words("people")
        return end if is_dressed and is_simple else start
    lead = _before_determiner(tokens, phrase)
    if tokens[lead].word == "of":
        lead = _before_determiner(tokens, Phrase(lead - 1, lead - 1))
    lead -= tokens[lead].tag == "conj"
    opens_clause = tokens[lead].tag in ("edge", "comma", "clause", "mark")
    return end if opens_clause and tokens[end].tag in ("be", "verb") else start


def _describes(tokens: list[Token], index: int) -> bool:
    token = tokens[index]
    if token.tag == "conj":  # "in a shirt and shorts", but not "in a park and a dog"
        return tokens[index + 1].tag in ("adj", "noun") and not tokens[index + 1].animate
    return token.tag in ("det", "number", "adj", "noun", "name", "owner", "prep")


def _action(tokens: list[Token], phrase: Phrase) -> tuple[int, str] | None:
    if not tokens[phrase.last].animate or not _is_subject(tokens, phrase):
        return None
    index = _after_description(tokens, phrase)
    index += tokens[index].word in ("who", "that")
    index += tokens[index].tag == "be"
    index += tokens[index].tag == "adv"
    verb, after = tokens[index], tokens[index + 1]
    if verb.tag not in ("verb", "ing") or after.tag in ("det", "number", "noun", "pron"):
        return None
    if after.word == "or" or (after.tag == "adj" and tokens[index + 2].tag == "noun"):
        return None
    if verb.lemma in ("fly", "flying") and tokens[phrase.last].head in words("people"):
        return None
    for entry in words("actions"):
        forms = entry.split(":")
        if verb.word in forms or verb.lemma in forms:
            return index, forms[0]
    return None
