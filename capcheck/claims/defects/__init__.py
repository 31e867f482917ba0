"""Broken captions: faults that show in the text alone, and the real caption inside them."""

from capcheck.claims.defects.boilerplate import find_boilerplate, is_boilerplate
from capcheck.claims.defects.inspection import Inspection, find_markers, inspect
from capcheck.claims.defects.names import NAMES

__all__ = ["NAMES", "Inspection", "find_boilerplate", "find_markers", "inspect", "is_boilerplate"]
