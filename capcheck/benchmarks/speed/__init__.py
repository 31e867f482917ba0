"""The scan's speed beside plain transformers loops, and what its tuning costs in accuracy."""
