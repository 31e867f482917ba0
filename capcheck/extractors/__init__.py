"""A chat model in place of the word lists, to turn captions into claims."""
