"""The toy models for Ray's workers, with ways to make a worker die."""

import os
import signal
from pathlib import Path

from capcheck.models import local_chat, local_encoder
from tests import world


class MortalEncoder(world.ToyEncoder):
    """Logs each image. A file named KEY.once or KEY.always kills whoever encodes that image."""

    def _encode_images(self, pictures):
        folder = Path(os.environ["TOY_FOLDER"])
        for index, result in super()._encode_images(pictures):
            key = pictures[index].key
            once = folder / f"{key}.once"
            if once.exists() or (folder / f"{key}.always").exists():
                once.unlink(missing_ok=True)
                _log(folder / "deaths", key)
                os.kill(os.getpid(), signal.SIGKILL)
            _log(folder / "encoded", key)
            yield index, result


def _log(path, key):
    with path.open("a") as file:
        file.write(f"{key}\n")


def set_up():
    import ray

    node = ray.get_runtime_context().get_node_id()
    os.environ["CAPCHECK_CACHE"] = str(Path(os.environ["TOY_FOLDER"], f"cache-{node}"))
    local_encoder.LocalEncoder = MortalEncoder
    local_chat.LocalChat = world.ToyChat
