"""Broken captions: faults that show in the text alone, and the real caption inside them."""

from capcheck.claims.defects.boilerplate import find_boilerplate
from capcheck.claims.defects.inspection import Inspection, inspect
from capcheck.claims.defects.names import NAMES

__all__ = ["NAMES", "Inspection", "find_boilerplate", "inspect"]
