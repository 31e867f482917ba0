"""Running OWL-ViT, which finds whatever a text names, as an encoder whose views are boxes."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import AutoProcessor, OwlViTForObjectDetection

from capcheck.models.batching import BatchedTowers, unit
from capcheck.models.int8 import fuse
from capcheck.models.runtime import Runtime

# Of an image's 576 boxes, so many are kept: those that fit this text best. The rest add 0.002 to
# the AUROC.
BOXES, ANYTHING = 128, "a photo of an object"


class FinderTowers(BatchedTowers):
    """A box times a text is the model's log odds. A box's last number is the log of its area."""

    def __init__(self, name: str, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._processor = AutoProcessor.from_pretrained(name)
        model = OwlViTForObjectDetection.from_pretrained(name, dtype=runtime.dtype)
        self._model = model.to(runtime.device).eval()
        self._anything = self._text_vectors([ANYTHING])[0]
        self._try_int8(model.owlvit.vision_model, "encoder", fuse, self._image_probe)

    def _pixels(self, image: Image.Image) -> torch.Tensor:
        return self._processor.image_processor(images=[image], return_tensors="pt")["pixel_values"]

    def _image_views(self, images: Sequence[torch.Tensor]) -> np.ndarray:
        boxes = self._boxes(images).numpy()
        best = np.argsort(-boxes @ self._anything, kind="stable")[:, :BOXES]
        return np.take_along_axis(boxes, best[..., None], axis=1)

    def _image_probe(self) -> np.ndarray:
        """Of all the boxes, since int8 may change which are best."""
        return unit(self._boxes([self._pixels(self._probe_image())]).flatten())

    @torch.inference_mode()
    def _boxes(self, images: Sequence[torch.Tensor]) -> torch.Tensor:
        model, head = self._model, self._model.class_head
        grid, _ = model.image_embedder(torch.cat(list(images)).to(model.device, model.dtype))
        features = grid.flatten(1, 2)
        classes = torch.nn.functional.normalize(head.dense0(features), dim=-1)
        scale = head.elu(head.logit_scale(features)) + 1
        area = model.box_predictor(features, grid)[..., 2:].float().prod(dim=-1, keepdim=True)
        parts = scale * classes, scale * head.logit_shift(features), (area + 1e-5).log()
        return torch.cat([part.float() for part in parts], dim=-1).cpu()

    @torch.inference_mode()
    def _text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        tokens = self._processor.tokenizer(
            [text.encode(errors="replace").decode() for text in texts],
            padding=True,
            max_length=self._model.config.text_config.max_position_embeddings,
            truncation=True,
            return_tensors="pt",
        ).to(self._model.device)
        vectors = unit(self._model.owlvit.get_text_features(**tokens).pooler_output)
        return np.hstack([vectors, np.tile(np.array([1, 0], np.float32), (len(vectors), 1))])
