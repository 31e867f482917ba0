"""What the four judge benchmarks share: reading items, asking models, figures and results."""
