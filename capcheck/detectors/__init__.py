"""Claim extraction, and the detectors and judges that check claims against images."""
