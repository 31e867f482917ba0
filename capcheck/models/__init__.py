"""Encoder and chat back ends, and the cache of their outputs."""
