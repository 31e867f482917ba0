"""Does a model's sentence say what the evidence says, and nothing more?

The whole sentence must fit a small grammar, which has no room for another thing, a number or a
second negative. That is narrow on purpose: a good sentence that fails is replaced by the template,
while a wrong one that passed would be read as a finding.
"""

import re

import simplemma

# The grammar reads lemmas, with no articles, and with CLAIM and TRIGGER in place of their names.
_IMAGE = "(?:image|photo|photograph|picture|scene)"
_SHOW = "(?:show|contain|depict|feature)"
_THERE = f"(?:actually |really )?(?:there|present|visible|show)(?: in (?:them|{_IMAGE}))?"
_IS_MISSING = f"(?:be absent|be (?:actually )?not {_THERE}|do not (?:actually )?appear)"
_WHERE = f"(?:in|for|of|when) (?:{_IMAGE} (?:of|with|(?:that )?{_SHOW}) TRIGGER|TRIGGER {_IMAGE})"
_SENTENCE = re.compile(
    f"""(?:{_WHERE} )?(?:its |their )?caption (?:{_WHERE} )?
    (?P<falsely>(?:falsely|wrongly|incorrectly|mistakenly|erroneously) )?
    (?:mention|claim|describe|report|list|include|refer to|(?:say|claim|state) (?:that )?there be)
     CLAIM
    (?P<which> (?:that|which) {_IS_MISSING})?
    (?: {_WHERE})?
    (?P<but> (?:but|yet|although|though|even though|when)
     (?:(?:it|they|CLAIM) {_IS_MISSING}|(?:none|no CLAIM) (?:be {_THERE}|appear)
    |(?:{_IMAGE} {_SHOW}|there be) (?:none|no CLAIM)))?""".replace("\n    ", "")
)
# Words that the lemmatizer would run together, or that the grammar spells in full.
_AS_WRITTEN = frozenset({"its", "their", "them", "they", "it"})


def is_faithful(sentence: str, claim: str, trigger: str | None) -> bool:
    """Whether it says that captions falsely make the claim, in images with the trigger if any."""
    if not re.fullmatch(r"[A-Z][\w ,'\"-]*\.", sentence):
        return False
    text = _lemmas(sentence)
    names = {"CLAIM": _lemmas(claim)} | ({"TRIGGER": _lemmas(trigger)} if trigger else {})
    for mark, name in sorted(names.items(), key=lambda entry: -len(entry[1])):
        text = re.sub(rf"\b{re.escape(name)}\b", mark, text)
    match = _SENTENCE.fullmatch(text)
    says_false = match is not None and any(match.groupdict().values())
    return says_false and text.count("TRIGGER") == bool(trigger)


def _lemmas(text: str) -> str:
    words = (word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the"))
    return " ".join(
        word if word in _AS_WRITTEN else simplemma.lemmatize(word, "en").lower() for word in words
    )
