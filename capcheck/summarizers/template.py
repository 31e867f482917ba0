"""A pattern in one sentence, written by code from what was tested."""

from capcheck.claims.kinds import kind_of
from capcheck.core.findings import Pattern
from capcheck.core.wording import any_of, with_article

_HEDGES = {"confirmed": "", "suspected": "may ", "dismissed": "seemed to "}


def template_summary(pattern: Pattern) -> str:
    hedge, shown = _HEDGES[pattern.status], any_of(pattern.named_triggers())
    error = hedge + kind_of(pattern.kind).error(pattern.claim)
    if pattern.instead_of and not pattern.everywhere:
        said, real = with_article(pattern.claim), with_article(pattern.instead_of)
        return f"When the image shows {real}, captions {hedge}claim {said} instead."
    if shown and not pattern.everywhere:
        return f"When the image shows {shown}, captions {error}.{_ties(pattern)}"
    if shown:
        more = _mistaken(pattern.instead_of) if pattern.instead_of else _ties(pattern)
        return f"Captions {error}, especially when the image shows {shown}.{more}"
    if pattern.triggers:
        return f"Captions {error}, especially in a group of look-alike images."
    return f"Across the dataset, captions {error}."


def _mistaken(real: str) -> str:
    return f" Some may have mistaken {with_article(real)} for it."


def _ties(pattern: Pattern) -> str:
    return "".join(
        f" The trigger could as well be {any_of(one.tied)} as {with_article(one.name)}."
        for one in pattern.triggers
        if one.name and one.tied
    )
