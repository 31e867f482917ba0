"""Plain-language summaries of patterns."""
