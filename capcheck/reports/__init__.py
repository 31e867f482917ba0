"""HTML pages and terminal output."""
