"""The audit: from a dataset and its models to a run."""
