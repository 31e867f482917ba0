"""The toy models for Ray's workers, with ways to make a worker die."""

import os
import signal
from pathlib import Path

from capcheck.models import local_chat, local_encoder
from tests import world


class MortalEncoder(world.ToyEncoder):
    """Logs each image. A file named KEY.once or KEY.always kills whoever encodes that image."""

    def _encode_images(self, pictures):
        for index, result in super()._encode_images(pictures):
            key = pictures[index].key
            _die_if_marked(key)
            _log(Path(os.environ["TOY_FOLDER"], "encoded"), key)
            yield index, result


def _die_if_marked(name):
    folder = Path(os.environ["TOY_FOLDER"])
    once = folder / f"{name}.once"
    if once.exists() or (folder / f"{name}.always").exists():
        once.unlink(missing_ok=True)
        _log(folder / "deaths", name)
        os.kill(os.getpid(), signal.SIGKILL)


def _mortal(step):
    """A file that is named after the step kills a worker that has done it and not yet said so."""

    def do(*arguments):
        result = step(*arguments)
        _die_if_marked(step.__name__)
        return result

    return do


def _log(path, key):
    with path.open("a") as file:
        file.write(f"{key}\n")


def set_up():
    import ray

    from capcheck.auditor import ruling, sampling
    from capcheck.auditor.scan import ray_worker

    node = ray.get_runtime_context().get_node_id()
    os.environ["CAPCHECK_CACHE"] = str(Path(os.environ["TOY_FOLDER"], f"cache-{node}"))
    local_encoder.LocalEncoder = MortalEncoder
    local_chat.LocalChat = world.ToyChat
    for module, step in ((ray_worker, "cut"), (sampling, "_drawn"), (ruling, "decide_chunk")):
        setattr(module, step, _mortal(getattr(module, step)))
