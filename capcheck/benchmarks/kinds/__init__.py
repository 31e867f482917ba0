"""Recall and false alarms for each kind of claim, and fitting the kinds."""
