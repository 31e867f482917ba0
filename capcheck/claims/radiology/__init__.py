"""Rules that find the claims of radiology reports."""
