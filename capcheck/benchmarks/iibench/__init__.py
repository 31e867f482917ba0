"""II-Bench: six-option questions on what an image implies."""
