"""The numbers that depend on a model: their format, and the ones that are shipped."""
