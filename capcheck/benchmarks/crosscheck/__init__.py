"""CrossCheck: can a model find the conflict between a product listing's photos and its text?"""
