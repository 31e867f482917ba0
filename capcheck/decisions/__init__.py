"""What acts on a finished run, with no model."""
