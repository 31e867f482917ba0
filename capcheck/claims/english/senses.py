"""Finds the nouns that can name a thing, but do not where they stand."""

from capcheck.claims.english.tokens import Token
from capcheck.claims.lexicon import words

# How many tokens away a word can still settle another's sense.
NEARBY = 20

_VIEWS = ("eye", "-")  # "a bird's eye view", "a bird's-eye view"
# Slices of the seven words that have the noun in their middle.
_IDIOM_WINDOWS = ((2, 4), (1, 4), (0, 4), (3, 5), (3, 6))


def has_other_sense(tokens: list[Token], first: int, last: int) -> bool:
    """`first` is the phrase's first word after its determiner, and `last` is its noun."""
    rules = (_is_measure, _is_idiom, _is_colour, _is_borrowed_part, _is_anyone, _is_homonym)
    return any(rule(tokens, first, last) for rule in rules)


def is_viewpoint(tokens: list[Token], first: int, last: int) -> bool:
    """Whether this is what took the picture: "the camera is low", "taken with a drone"."""
    if tokens[last].lemma not in words("picture takers"):
        return False
    at = first - 1
    if tokens[at].word == "the" and tokens[last].lemma != "drone":
        return tokens[at - 1].lemma not in words("handling verbs")
    while tokens[at].tag in ("det", "name", "number"):
        at -= 1
    lead_in = tokens[max(at - NEARBY // 2, 0) : at]
    is_means = tokens[at].word in ("with", "on", "by", "from", "using", "through")
    return is_means and any(token.word in words("photographed") for token in lead_in)


def _head_after(tokens: list[Token], index: int) -> Token:
    """The last word of the noun phrase that starts here."""
    index += tokens[index].tag in ("det", "number")
    for at in range(index, min(index + NEARBY, len(tokens) - 1)):
        if tokens[at + 1].tag not in ("adj", "noun", "owner") or tokens[at].plural:
            return tokens[at]
    return tokens[index]


def _is_measure(tokens: list[Token], first: int, last: int) -> bool:
    """As in "a group of sheep", "a ribbon of road" and "pools of light"."""
    noun, after, later = tokens[last : last + 3]
    if after.word != "of":
        is_counted = tokens[first - 1].tag == "number" and tokens[first - 1].word != "two"
        return noun.word in words("units") and is_counted
    if noun.lemma in words("amounts"):
        return True
    if later.tag == "det":
        return False
    if noun.lemma in words("figurative amounts"):
        return True
    is_quality = noun.animate or later.word in ("different", "varying", "varied", "similar")
    return not is_quality and _head_after(tokens, last + 2).word in words("intangibles")


def _is_idiom(tokens: list[Token], first: int, last: int) -> bool:
    """Also a likeness ("a heart shaped box") and a deed ("takes a swing")."""
    lead, opener = tokens[first - 2 : first]
    noun, after, later = tokens[last : last + 3]
    if after.word in words("likeness") and later.tag in ("noun", "adj") and not noun.plural:
        return True
    if after.tag == "owner" and (noun.word in words("generic owners") or later.word in _VIEWS):
        return True
    if opener.tag == "owner" and lead.lemma == "viewer":
        return True
    if noun.word in words("needs article") and opener.word not in ("a", "an", "one"):
        is_ball = noun.word.endswith("ball")
        return not (is_ball and opener.tag == "det")
    if noun.word in words("deeds") and lead.lemma in words("light verbs"):
        return True
    around = [token.word for token in tokens[last - 3 : last + 4]]
    if noun.word in words("body parts") and not {"to", "in"}.isdisjoint(around[2:5:2]):
        # "arm in arm", "from head to toe"
        other = around[1] if around[2] in ("to", "in") else around[5]
        if other in words("body parts") and tokens[last - 1].tag != "det":
            return True
    phrases = (" ".join(around[start:end]) for start, end in _IDIOM_WINDOWS)
    whole = f"{lead.word} {opener.word} {noun.word}"
    return whole in words("idioms") or not words("idioms").isdisjoint(phrases)


def _is_colour(tokens: list[Token], first: int, last: int) -> bool:
    """As in "tones of olive and cream", "ginger and white" and "painted sage"."""
    if tokens[last].lemma not in words("colour things") and tokens[last].word != "greens":
        return False
    if tokens[last + 1].tag == "adj" and tokens[last + 2].tag == "noun":
        return not tokens[last].plural  # "an olive green jacket"

    def is_listed(token: Token) -> bool:
        named = words("colours", "colour things")
        is_colour = token.lemma in named or token.word.removesuffix("s") in named
        return is_colour or token.tag in ("comma", "conj", "adj")

    start, end = first, last + 1
    while last - start < NEARBY and is_listed(tokens[start - 1]):
        start -= 1
    while end - last < NEARBY and is_listed(tokens[end]):
        end += 1
    if any(token.lemma in words("hue words") for token in tokens[start - 2 : start]):
        return True
    if tokens[first].word in words("shades") or tokens[first].word in ("soft", "muted", "warm"):
        # "The walls are a soft cream."
        return tokens[first - 2].tag == "be" and tokens[first - 3].tag == "noun"
    return any(_is_bare_colour(tokens, at) for at in range(start, end))


def _is_bare_colour(tokens: list[Token], index: int) -> bool:
    """A word that can only be a colour, in a list where no noun follows the colours."""
    word = tokens[index].word.removesuffix("s")
    if word not in words("colours") or word == "orange" or tokens[index].word == "greens":
        return False
    if tokens[index].word != word:
        return True
    following = tokens[index + 1 : index + 4]
    ends = (token for token in following if token.tag not in ("comma", "conj", "adj"))
    return tokens[index - 1].tag in ("conj", "comma") and next(ends, following[-1]).tag != "noun"


def _is_borrowed_part(tokens: list[Token], first: int, last: int) -> bool:
    """Asked for "the arm of a sofa" or "a rock face", models look for a person's."""
    if tokens[last].lemma not in words("body parts"):
        return False
    if tokens[last + 1].word == "of":
        owner = _head_after(tokens, last + 2)
    elif tokens[first - 1].tag == "owner":
        owner = tokens[first - 2]
    else:
        owner = tokens[last - 1]
    return owner.tag == "noun" and owner.head in words("have borrowed parts")


def _is_anyone(tokens: list[Token], first: int, last: int) -> bool:
    """The people of "a path that invites visitors" need not be there."""
    noun = tokens[last]
    if noun.lemma not in words("people") or not noun.plural:
        return False
    lead_in = [token.lemma for token in tokens[first - 3 : first]]
    is_addressed = lead_in[-1] in ("to", "from") or "attention" in lead_in
    return lead_in[-1] in words("inviting verbs") or (
        is_addressed and noun.lemma in words("the public")
    )


def _is_homonym(tokens: list[Token], first: int, last: int) -> bool:
    noun, before = tokens[last], tokens[last - 1]
    if noun.lemma == "floor":
        is_storey = tokens[first - 1].tag == "number" or before.word in words("storeys")
        return is_storey or before.lemma in words("have natural floors")
    if noun.lemma not in ("coat", "wave", "lock", "fan"):
        return False
    nearby = {token.lemma for token in tokens[max(first - NEARBY, 0) : last + NEARBY]}
    if noun.lemma == "coat":
        is_animals = tokens[first - 1].word == "its" or bool(nearby & words("animals"))
        is_fur = is_animals or before.word in words("said of fur")
        return is_fur and nearby.isdisjoint(words("people", "wearing words"))
    if noun.lemma == "fan":
        return noun.plural and not nearby.isdisjoint(words("audience words"))
    return not nearby.isdisjoint(words("hair words")) and nearby.isdisjoint(words("sea words"))
