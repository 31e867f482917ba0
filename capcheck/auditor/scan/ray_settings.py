"""The settings that Ray's workers get, and why some cannot go to them."""

from dataclasses import replace

from capcheck.auditor.scan.ray_cluster import last_line
from capcheck.auditor.settings import Settings
from capcheck.models.hosted import Hosted


def for_workers(settings: Settings, judged: bool = False) -> Settings:
    """Workers get the judge only if they are going to ask it."""
    if judged or settings.detector == "judge":
        return replace(settings, summarizer="template")
    return replace(settings, judge=None, summarizer="template", hosted=Hosted())


def why_limited(settings: Settings) -> str | None:
    if settings.hosted.max_cost is None and settings.hosted.max_requests is None:
        return None
    return (
        "Ray's workers cannot share one --max-cost or --max-requests. Use --engine local, "
        "with a higher --concurrency for speed."
    )


def why_unsendable(settings: Settings) -> str | None:
    import ray

    try:
        ray.cloudpickle.dumps(settings)
    except Exception as error:  # an object's own pickling code may raise anything
        return (
            f"Your detector or judge cannot be sent to Ray's workers: {last_line(error)} Have it "
            "open its models and connections on first use, or use the local engine."
        )
    return None
