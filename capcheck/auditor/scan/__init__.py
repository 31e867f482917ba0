"""Stage one: executors that read every pair and observe its claims, here or on Ray."""
