"""A pattern in one sentence, with no model."""

from capcheck.core.findings import Pattern
from capcheck.core.wording import is_plural, with_article

_HEDGES = {"confirmed": "", "suspected": "may ", "dismissed": "seemed to "}


def template_summary(pattern: Pattern) -> str:
    thing, verb = with_article(pattern.claim), "are" if is_plural(pattern.claim) else "is"
    error = f"claim {thing} that {verb} not there"
    if pattern.kind == "absence":
        error = f"deny {thing} that {verb} there"
    elif pattern.kind in ("attribute", "action"):
        error = f"wrongly describe {thing}"
    statement = f"captions {_HEDGES[pattern.status]}{error}."
    if pattern.trigger is None:
        return f"Across the dataset, {statement}"
    return f"When the image shows {with_article(pattern.trigger)}, {statement}"
