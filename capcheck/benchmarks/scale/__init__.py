"""A whole audit of very many made-up pairs, with models that cost next to nothing."""
