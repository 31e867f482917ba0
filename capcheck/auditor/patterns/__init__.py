"""Recurring errors: proposing them, finding their triggers, and confirming them."""
