"""One module a layout: where its pairs are, and how to write a copy of some of them."""
