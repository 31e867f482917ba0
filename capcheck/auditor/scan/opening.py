"""The engine that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager

from capcheck.auditor.scan.engine import Engine, Site
from capcheck.auditor.scan.local_engine import LocalEngine
from capcheck.auditor.scan.ray_cluster import connected
from capcheck.auditor.scan.ray_settings import for_workers, why_limited
from capcheck.auditor.settings import Settings
from capcheck.core.errors import CapcheckError


@contextmanager
def open_engine(site: Site, settings: Settings) -> Iterator[Engine]:
    if settings.engine == "local":
        yield LocalEngine(site, settings)
        return
    if problem := why_limited(for_workers(settings)):
        raise CapcheckError(problem)
    with connected():
        from capcheck.auditor.scan.ray_engine import on_ray

        with on_ray(site, settings) as engine:
            yield engine
