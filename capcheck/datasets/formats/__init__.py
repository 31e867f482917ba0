"""Ways to store records or files in a file. They know nothing of images or captions."""
