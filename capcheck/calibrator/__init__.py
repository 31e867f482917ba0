"""Learning a profile for a domain and its models, from trusted pairs, labels and reviews."""
