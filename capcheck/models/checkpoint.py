"""Finding and loading a checkpoint, quietly and with errors that give the fix."""

import logging
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from capcheck.core.errors import CapcheckError
from capcheck.core.progress import aside, say
from capcheck.core.text import digest
from capcheck.models.cache import Cache
from capcheck.models.runtime import is_out_of_memory

SUMMARY_LENGTH = 500


@dataclass(frozen=True)
class Checkpoint:
    spec: str
    name: str
    revision: str

    @contextmanager
    def loading(self, expected: str) -> Iterator[None]:
        """Wrap the calls that load this checkpoint. `expected` says what kind of model fits."""
        say(f"Loading {self.name} (it is downloaded on first use)")
        with aside(), explained(self.spec, expected):
            yield

    def check_once(self, cache: Cache, role: str, load: Callable[[], object]) -> None:
        """Prove that this checkpoint loads, unless it is known to."""
        key = digest("loads", role, self.spec, self.revision)
        if cache.get(key) is None:
            load()
            cache.put("marker", key, b"")


@contextmanager
def explained(spec: str, expected: str) -> Iterator[None]:
    """Keep a model's library quiet, and turn its errors into ones that give the fix."""
    try:
        with _quiet():
            yield
    except CapcheckError:
        raise
    except Exception as error:  # these libraries raise nearly every type of error
        raise CapcheckError(f"Cannot load {spec}: {_explain(error, expected)}") from error


def find_checkpoint(spec: str) -> Checkpoint:
    """Resolve `hf:MODEL_OR_FOLDER` to a revision, without the network once it is downloaded."""
    scheme, _, name = spec.partition(":")
    if scheme != "hf" or not name:
        raise CapcheckError(
            f"{spec!r} does not name a local model. Write hf:MODEL or hf:FOLDER, "
            "such as hf:google/siglip2-base-patch16-224. An encoder may also be open_clip:MODEL."
        )
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise CapcheckError(
                f"{folder} has no config.json. Name a folder written by save_pretrained()."
            )
        return Checkpoint(spec, str(folder), local_revision(folder.iterdir()))
    return Checkpoint(spec, name, hub_revision(spec, name, "config.json"))


def local_revision(paths: Iterable[Path]) -> str:
    """It changes whenever one of these files does."""
    files = [(file.name, file.stat()) for file in sorted(paths) if file.is_file()]
    return digest(*(f"{name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in files))


def hub_revision(spec: str, name: str, config: str) -> str:
    from huggingface_hub import hf_hub_download, resolve_revision, try_to_load_from_cache

    try:
        with _quiet():
            if not isinstance(try_to_load_from_cache(name, config), str):
                hf_hub_download(name, config)
            return resolve_revision(name, local_files_only=True).resolved
    except Exception as error:
        raise CapcheckError(
            f"Cannot find the model {spec}: {_summary(error)} Check the name and the "
            "connection to huggingface.co, or download it elsewhere and pass "
            f"{spec.partition(':')[0]}:FOLDER."
        ) from error


def _explain(error: Exception, expected: str) -> str:
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    for cause in reversed(chain):  # transformers hides a failed import behind an error of its own
        if "torchvision" in str(cause).lower():
            return (
                f"{_summary(cause)} Install torch and torchvision together, from one index: "
                "a torchvision from PyPI does not import beside a CPU-only torch."
            )
    if isinstance(error, ImportError):
        return f"{_summary(chain[-1])} Install what is missing with pip, and run the command again."
    if is_out_of_memory(error):
        return (
            "the GPU has no room for it. Free some of its memory, use a smaller model, or set "
            "CAPCHECK_RUNTIME=cpu-int8."
        )
    return (
        f"{_summary(error)} Check that it is {expected}, and that its files are all there or can "
        "be downloaded."
    )


def _summary(error: BaseException) -> str:
    """The first paragraph, in whole words. Some errors go on to list every known model."""
    paragraph = str(error).strip().partition("\n\n")[0] or type(error).__name__
    return textwrap.shorten(paragraph, SUMMARY_LENGTH, placeholder=" [...]").rstrip(".") + "."


@contextmanager
def _quiet() -> Iterator[None]:
    from huggingface_hub.utils import disable_progress_bars

    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    disable_progress_bars()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
