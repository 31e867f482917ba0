"""Cuts false claims out of a caption, losing as little else as leaves the text whole."""
