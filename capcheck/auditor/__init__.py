"""The two stages of an audit, the run folder, and what is done with a run."""
