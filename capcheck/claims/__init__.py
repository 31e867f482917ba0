"""From text to claims and back: extraction, the kinds of claim, and repair."""
