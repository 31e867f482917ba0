"""Settings for models that are reached over a network."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Hosted:
    concurrency: int = 8
