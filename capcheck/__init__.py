"""Audit image-caption datasets for false words and systematic errors."""
