"""The kinds of claim. To add one, write its module and list it in `KINDS`."""

from capcheck.claims.kinds.absences import Absence
from capcheck.claims.kinds.actions import Action
from capcheck.claims.kinds.attributes import Attribute
from capcheck.claims.kinds.base import Kind
from capcheck.claims.kinds.counts import Count
from capcheck.claims.kinds.objects import Object
from capcheck.claims.kinds.positions import Position
from capcheck.claims.kinds.relations import Relation
from capcheck.claims.kinds.settings import Setting
from capcheck.claims.kinds.tags import Tag
from capcheck.claims.kinds.texts import Text

__all__ = ["FIRST_KINDS", "KINDS", "Kind", "kind_of"]

KINDS: dict[str, Kind] = {
    kind.name: kind()
    for kind in (Object, Attribute, Action, Absence, Tag, Position, Count, Text, Relation, Setting)
}

FIRST_KINDS = frozenset({"object", "attribute", "action", "absence", "tag"})
"""What a user's detector or judge is given, unless it lists its own `kinds`. It never grows."""


def kind_of(name: str | None) -> Kind:
    """A stored run may hold a kind that is not known here. It gets the plainest treatment."""
    return KINDS.get(name or "") or Kind()
