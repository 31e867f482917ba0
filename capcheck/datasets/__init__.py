"""Dataset layouts, each with its reader and writer, and image decoding."""
