"""Running the two towers of an open_clip checkpoint."""

import pickle
from collections.abc import Sequence

import numpy as np
import open_clip
import torch
from PIL import Image

from capcheck.core.errors import CapcheckError
from capcheck.models.batching import BatchedTowers, unit
from capcheck.models.int8 import quantize
from capcheck.models.open_clip_checkpoint import OpenClipCheckpoint
from capcheck.models.runtime import Runtime


class OpenClipTowers(BatchedTowers):
    def __init__(self, checkpoint: OpenClipCheckpoint, runtime: Runtime) -> None:
        super().__init__(runtime)
        try:
            model, self._preprocess = open_clip.create_model_from_pretrained(
                checkpoint.name,
                checkpoint.pretrained,
                device=runtime.device,
                force_quick_gelu=checkpoint.quick_gelu,
                weights_only=True,
            )
        except pickle.UnpicklingError as error:  # torch's own message advises the unsafe way
            raise CapcheckError(
                f"Cannot load {checkpoint.spec}: its file is damaged, or is a pickle that holds "
                "more than tensors and so could run code. Use its weights as a .safetensors file."
            ) from error
        self._model = model.eval()
        self._tokenize = open_clip.get_tokenizer(checkpoint.name)
        self._try_int8(model, "visual", _quantize, self._image_probe)
        text = "text" if hasattr(model, "text") else "transformer"
        self._try_int8(model, text, _quantize, self._text_probe)

    def _pixels(self, image: Image.Image) -> torch.Tensor:
        return self._preprocess(image)

    @torch.inference_mode()
    def _image_views(self, images: Sequence[torch.Tensor]) -> np.ndarray:
        pixels = torch.stack(list(images)).to(self._runtime.device)
        return unit(self._model.encode_image(pixels))[:, None]

    @torch.inference_mode()
    def _text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        tokens = self._tokenize([text.encode(errors="replace").decode() for text in texts])
        return unit(self._model.encode_text(tokens.to(self._runtime.device)))


def _quantize(tower: torch.nn.Module) -> None:
    """Only the MLPs: attention layers, here and in timm, often read their weights directly."""
    for name, module in list(tower.named_modules()):
        if name.rpartition(".")[2] in ("mlp", "intermediate", "output"):
            quantize(module)
            for layer in module.children():
                layer.int8_original_dtype = torch.float32  # open_clip asks this of an int8 layer
