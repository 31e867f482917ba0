"""May this dataset enter training?"""
