"""What a warm `Checker` takes for one pair at a time, beside the scan in its batches."""

import io
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from pydantic import BaseModel

from capcheck.auditor.checker import Checker
from capcheck.auditor.model_roles import load_models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.speed.trials import Pair
from capcheck.core.environment import environment
from capcheck.datasets import open_dataset
from capcheck.models.cache import Cache
from capcheck.profiles.profile import default_profile, write_profile

# The two take turns of this many pairs, so that a drift in the machine's speed favours neither.
TURN = 16


class SinglePairs(BaseModel):
    """CPU seconds for a pair."""

    scan: float
    checker: float


def time_single_pairs(pairs: Sequence[Pair], spec: str, runtime: str) -> SinglePairs:
    """Each has its own encoder and cache. Neither has seen the pairs, and no tile is looked at."""
    with environment(CAPCHECK_RUNTIME=runtime), tempfile.TemporaryDirectory() as scratch:
        own, copy, profile = (Path(scratch, name) for name in ("scan", "checker", "profile.json"))
        # Only the work is measured, so any encoder may borrow the shipped thresholds.
        shipped = default_profile()
        encoder = shipped.encoder.model_copy(update={"spec": spec})
        write_profile(profile, shipped.model_copy(update={"encoder": encoder}))
        settings = Settings(encoder=spec, judge=None, profile=str(profile))
        with Cache(own) as cache:
            scanner = load_models(settings, cache).scanner(settings)
            with open_dataset([_warm_up("red")]) as dataset:
                scan(dataset, scanner)
            cache.close()
            shutil.copytree(own, copy)  # for the vocabulary
            with environment(CAPCHECK_CACHE=str(copy)):
                checker = Checker(encoder=spec, profile=profile, second_looks=False)
            checker.check(*_warm_up("blue"))
            scanning = checking = 0.0
            for start in range(0, len(pairs), TURN):
                turn = [(pair.file, pair.caption) for pair in pairs[start : start + TURN]]
                with open_dataset(turn) as dataset:
                    started = time.process_time()
                    scan(dataset, scanner)
                    scanning += time.process_time() - started
                started = time.process_time()
                for image, caption in turn:
                    checker.check(image, caption)
                checking += time.process_time() - started
            del checker  # Its cache closes while the folder is still there.
    return SinglePairs(scan=scanning / len(pairs), checker=checking / len(pairs))


def _warm_up(colour: str) -> tuple[bytes, str]:
    Image.new("RGB", (64, 64), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue(), f"A {colour} quilt lies by a harp."
