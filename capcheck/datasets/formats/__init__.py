"""Ways to store a list of records in a file. They know nothing of images or captions."""
