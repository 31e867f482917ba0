"""From observations to verdicts on claims and rows, and to the share that is false."""
