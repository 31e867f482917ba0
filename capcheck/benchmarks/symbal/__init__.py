"""The planted-error benchmark."""
