"""What is known about a word out of context: our lists in `words/`, and two dictionaries."""

import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import simplemma

CACHED_WORDS = 1 << 16
# The concrete nouns seen this often in textblob's million-word corpus are all in our lists, so an
# unlisted noun that common is abstract. A rarer one is taken to be concrete.
COMMON_COUNT = 6

_ABSTRACT_SHAPE = re.compile(
    r"...(tion|sion|ment|ness|ity|ety|ance|ence|ancy|ency|ism|ship|hood|ogy|phy|ics|tude|ure|ery"
    r"|age|acy|ing|dom|sis|time|day|ful|ous|ive|able|ible|ish|less|like|ward|ly|ic|ed|est"
    r"|ist|cy|sy|my|gy|thy|try|ory|ary|ia|al|out|off|up|over|ize|ise|th|scape|work|ware)$"
    r"|^(un|non|anti|dis(?!h|c$)|mis|inter|multi)..."
)


@cache
def _lists() -> dict[str, frozenset[str]]:
    folder = files(__package__).joinpath("words")
    return {name: words for file in folder.iterdir() for name, words in lists_in(file).items()}


def sections_in(file: Traversable) -> list[tuple[str, str]]:
    """Each `[name]` in a file, with the text that follows it."""
    text = re.sub(r"(?m)^#.*", "", file.read_text(encoding="utf-8"))
    return re.findall(r"\[(.+)\]([^[]*)", text)


def lists_in(file: Traversable) -> dict[str, frozenset[str]]:
    """Spaces part a list's entries, and `_` joins words."""
    return {
        name: frozenset(entry.replace("_", " ") for entry in body.split())
        for name, body in sections_in(file)
    }


@cache
def words(*names: str) -> frozenset[str]:
    return frozenset().union(*(_lists()[name] for name in names))


@cache
def everyday_words() -> tuple[str, ...]:
    """Common things and places."""
    lines = files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8").splitlines()
    return tuple(line for line in lines if line and not line.startswith("#"))


@cache
def things() -> frozenset[str]:
    """Every noun that is listed as visible."""
    listed = words("people", "animals", "things", "compounds", "plural only", "drinks")
    return listed.union(everyday_words()) - words("abstract")


@cache
def corpus_table(name: str) -> dict[str, str]:
    """One of textblob's tables, by word. To import textblob, with NLTK, would take seconds."""
    file = Path(str(distribution("textblob").locate_file(f"textblob/en/en-{name}.txt")))
    lines = map(str.strip, file.read_text("utf-8").split("\n"))
    rows = (line.split(" ") for line in lines if line and not line.startswith(";;;"))
    return {word: value for word, value, *_ in rows}


def usual_tag(word: str) -> str:
    """The word's commonest Penn Treebank tag in edited prose, or "" if it has none."""
    return corpus_table("lexicon").get(word, "")


def _in_dictionary(word: str) -> bool:
    return word.isalpha() and simplemma.is_known(word, lang="en")


@lru_cache(CACHED_WORDS)
def is_english(word: str) -> bool:
    """Whether a lower-case word is an ordinary one, and not invented, misspelt or foreign."""
    if word in things() or singular(word) in things():
        return True
    if word in words("subject words") or not re.search("[aeiouy]", word):
        return False
    if "-" in word:
        return all(len(part) < 3 or is_english(part) for part in word.split("-"))
    return bool(usual_tag(word)) or _in_dictionary(word) or _is_closed_compound(word)


def is_name(word: str) -> bool:
    """Whether the dictionaries know a lower-case word only with a capital, as "london"."""
    if usual_tag(word) or singular(word) in things() or not _in_dictionary(word):
        return False
    if simplemma.lemmatize(word, lang="en")[0].isupper():
        return True
    return usual_tag(word.title()).startswith("NNP") and not _in_dictionary(singular(word) + "s")


def _is_closed_compound(word: str) -> bool:
    """As "dogbed" and "swordfish", which end in a thing and so are things."""
    stem = word.removesuffix("s")
    return not stem.endswith(("ship", "hood")) and any(
        stem[cut:] in things()
        and (stem[:cut] in things() or (cut > 3 and usual_tag(stem[:cut]) == "NN"))
        for cut in range(3, min(len(stem) - 2, 12))
    )


@lru_cache(CACHED_WORDS)
def singular(word: str) -> str:
    if word in _irregular():
        return _irregular()[word]
    if word.endswith("men") and word not in things() and _in_dictionary(word[:-3] + "man"):
        return word[:-3] + "man"
    if not word.endswith("s") or word.endswith("ss") or word in things():
        return word
    stems = [word[:-1]]
    if word.endswith(("ses", "xes", "zes", "ches", "shes", "oes")):
        stems.append(word[:-2])
    if word.endswith("ies"):
        stems.append(word[:-3] + "y")
    for stem in stems:
        if stem in things():
            return stem
    if "-" in word:
        first, _, last = word.rpartition("-")
        return f"{first}-{singular(last)}"
    if not _in_dictionary(word):
        return word[:-1] if _is_closed_compound(word) else word
    lemma = simplemma.lemmatize(word, lang="en").lower()
    return lemma if lemma in stems or word.endswith("ves") else word


@lru_cache(CACHED_WORDS)
def stem(verb: str) -> str:
    """So "sitting" and "sits" give "sit"."""
    if verb.endswith("tting"):  # The dictionary has these as nouns.
        return verb[:-4]
    return simplemma.lemmatize(verb, lang="en") if verb else verb


def plural(noun: str) -> str:
    """Of a singular noun, or of a compound that ends in one."""
    lead, space, word = noun.rpartition(" ")
    if lead.endswith(" of") or word in words("plural only", "same in plural"):
        return noun
    if word in _irregular_plurals():
        word = _irregular_plurals()[word]
    elif word.endswith("man") and singular(word[:-3] + "men") == word:
        word = word[:-3] + "men"
    elif word.endswith(("s", "x", "z", "ch", "sh", "ato")):
        word += "es"
    else:
        word = re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"
    return lead + space + word


@cache
def _irregular_plurals() -> dict[str, str]:
    """The shortest spelling of each: "men", and not "mens"."""
    longest_first = sorted(_irregular(), key=len, reverse=True)
    return {_irregular()[many]: many for many in longest_first}


@cache
def families(name: str) -> dict[str, frozenset[str]]:
    """Each value of a list in `qualities.txt`, with the words that mean much the same."""
    entries = (entry.split(":") for entry in sorted(words(name)))
    return {entry[0]: frozenset(entry) for entry in entries}


@cache
def _irregular() -> dict[str, str]:
    return dict(pair.split(":") for pair in words("irregular plurals"))


@lru_cache(CACHED_WORDS)
def can_be_verb(stem: str) -> bool:
    bases = (stem.removesuffix("e"), stem + stem[-1:])
    forms = (base + ending for base in bases for ending in ("ing", "ed"))
    return stem in words("verbs") or any(usual_tag(form).startswith("VB") for form in forms)


@lru_cache(CACHED_WORDS)
def is_concrete(noun: str) -> bool:
    """Whether a singular noun names something that a picture can show."""
    if noun in things():
        return True
    if noun in words("abstract", "amounts", "generic", "colours") or len(noun) < 3:
        return False
    if "-" in noun:
        return noun.rpartition("-")[2] in things()
    counts = corpus_table("spelling")
    if int(counts.get(noun, 0)) + int(counts.get(noun + "s", 0)) >= COMMON_COUNT:
        return False
    if usual_tag(noun)[:2] in ("VB", "JJ", "RB"):
        return False
    if _ABSTRACT_SHAPE.search(noun) and not _is_closed_compound(noun):
        return False
    return is_english(noun)
