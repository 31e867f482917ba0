"""Benchmarks of the detectors, the judges and the whole audit."""
