"""A clean copy of an audited dataset."""
