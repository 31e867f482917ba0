"""Post-retrieval analysis: what is in an encoder's top K, by the annotations and by a judge."""
