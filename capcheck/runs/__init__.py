"""The stored form of a run, and reviews of one."""
