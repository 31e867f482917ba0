"""The few data types that pass between the parts, with errors, atomic files and progress."""
