"""Rules that find the claims of radiology captions and reports."""
