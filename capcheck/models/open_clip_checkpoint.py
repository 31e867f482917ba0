"""From an `open_clip:` SPEC to a checkpoint and its revision."""

import json
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path

from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.models.checkpoint import Checkpoint, explained, hub_revision, local_revision

SCHEME = "open_clip:"
CONFIG = "open_clip_config.json"
FORMS = (
    "open_clip:hf-hub:OWNER/MODEL, open_clip:ARCHITECTURE:TAG, open_clip:ARCHITECTURE:FILE or "
    "open_clip:FOLDER"
)


@dataclass(frozen=True)
class OpenClipCheckpoint(Checkpoint):
    """`name` and `pretrained` are as open_clip takes them."""

    pretrained: str | None = None
    quick_gelu: bool = False
    """Its tag was trained with this activation. Given the other, open_clip only warns."""


def find_open_clip(spec: str) -> OpenClipCheckpoint:
    if find_spec("open_clip") is None:
        raise CapcheckError(f"{spec} needs open_clip. Run: pip install 'capcheck[open-clip]'")
    name = spec.removeprefix(SCHEME)
    if name.startswith("hf-hub:"):
        revision = hub_revision(spec, name.removeprefix("hf-hub:"), CONFIG)
        return OpenClipCheckpoint(spec, name, revision)
    folder = Path(name.removeprefix("local-dir:")).expanduser()
    if name and folder.is_dir():
        if not (folder / CONFIG).is_file():
            raise CapcheckError(
                f"{folder} has no {CONFIG}. For bare weights, write open_clip:ARCHITECTURE:FILE, "
                "and for transformers' format, hf:FOLDER."
            )
        return OpenClipCheckpoint(spec, f"local-dir:{folder}", local_revision(folder.iterdir()))
    return _of_architecture(spec, *name.partition(":")[::2])


def _of_architecture(spec: str, architecture: str, weights: str) -> OpenClipCheckpoint:
    """Weights must be named, since without them open_clip would give a random model."""
    with explained(spec, "a model that open_clip lists"):
        import open_clip

    if architecture not in (known := open_clip.list_models()):
        close = "".join(
            f" Did you mean {one}?" for one in get_close_matches(architecture, known, 1)
        )
        raise CapcheckError(
            f"{architecture!r} is not a folder or one of open_clip's architectures.{close} "
            f"Write {FORMS}."
        )
    if tag := open_clip.get_pretrained_cfg(architecture, weights):
        # A tag names one published file for good, so its entry serves as the revision.
        revision = digest(json.dumps(tag, sort_keys=True))
        return OpenClipCheckpoint(
            spec, architecture, revision, weights, bool(tag.get("quick_gelu"))
        )
    if (file := Path(weights).expanduser()).is_file():
        return OpenClipCheckpoint(spec, architecture, local_revision([file]), str(file))
    tags = ", ".join(open_clip.list_pretrained_tags_by_model(architecture)) or "none"
    raise CapcheckError(
        f"{spec} names no weights. After {SCHEME}{architecture}: write the path of a file, or a "
        f"pretrained tag. Its tags: {tags}."
    )
