"""Rules that find the claims of English prose and tag lists."""
