"""The sources that check claims against images."""
