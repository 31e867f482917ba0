"""A thing that is said not to be there: "no pneumothorax". Its concept is the thing denied."""

from capcheck.claims.kinds.base import Kind, be
from capcheck.core.wording import with_article


class Absence(Kind):
    name = "absence"
    denies = True
    prefix = "no "
    statement = "The image does not show this"

    def error(self, concept: str) -> str:
        return f"deny {with_article(concept)} that {be(concept)} there"
