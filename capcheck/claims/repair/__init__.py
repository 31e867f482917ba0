"""Cuts false claims out of a caption, losing as little else as leaves the text whole."""

from capcheck.claims.repair.caption import Edit, Mention, Repair, repair

__all__ = ["Edit", "Mention", "Repair", "repair"]
