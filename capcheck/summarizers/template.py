"""A pattern in one sentence, with no model."""

from capcheck.claims.kinds import kind_of
from capcheck.core.findings import Pattern
from capcheck.core.wording import with_article

_HEDGES = {"confirmed": "", "suspected": "may ", "dismissed": "seemed to "}


def template_summary(pattern: Pattern) -> str:
    error = kind_of(pattern.kind).error(pattern.claim)
    statement = f"captions {_HEDGES[pattern.status]}{error}."
    if pattern.instead_of:
        said, shown = with_article(pattern.claim), with_article(pattern.instead_of)
        return f"When the image shows {shown}, captions {_HEDGES[pattern.status]}call it {said}."
    if pattern.trigger is None:
        return f"Across the dataset, {statement}"
    return f"When the image shows {with_article(pattern.trigger)}, {statement}"
