"""Commands. They parse and print; each imports its work only when it runs."""
