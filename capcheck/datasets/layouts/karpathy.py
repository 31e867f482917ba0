"""The Karpathy split files: `images[{filename, filepath?, sentences[{raw}]}]`."""

import re
from typing import Any

from capcheck.datasets.columns import Columns
from capcheck.datasets.copying import Copy
from capcheck.datasets.formats.base import Format, Record
from capcheck.datasets.layouts.rows import RowSource
from capcheck.datasets.names import Root
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import numbered


def is_karpathy(record: Record) -> bool:
    sentences = record.get("sentences")
    if "filename" not in record or not isinstance(sentences, list):
        return False
    return any(isinstance(sentence, dict) and "raw" in sentence for sentence in sentences)


class Karpathy(RowSource):
    layout = "Karpathy split"
    names_its_folder = False
    keeps_images_apart = True

    def __init__(self, table: Format, root: Root, columns: Columns, options: ReadOptions) -> None:
        super().__init__(table, root)
        self.reference_column = columns.named(options.reference_column, "--reference-column")
        self.size_hint = None
        self._uses_filepath = True
        self.find_images()
        if root.images and not self.finds_images():  # --images can name val2014 itself.
            self._uses_filepath = False
            self._uses_filepath = not self.finds_images()

    def image_of(self, record: Record) -> Any:
        folder, name = record.get("filepath"), record.get("filename")
        return f"{folder}/{name}" if folder and name and self._uses_filepath else name

    def with_image(self, record: Record, path: Any) -> Record:
        if not record.get("filepath"):
            return {**record, "filename": path}
        folder, _, name = path.rpartition("/")
        return {**record, "filepath": folder, "filename": name}

    def copied(self, copy: Copy, value: Any) -> Any:
        new = super().copied(copy, value)
        # Without its folder the path must differ from the row's, so that `filepath` is cleared.
        return new if self._uses_filepath or not isinstance(new, str) else f"./{new}"

    def caption_of(self, record: Record) -> Any:
        sentences = record.get("sentences")
        if not isinstance(sentences, list):
            return None
        return [item.get("raw") if isinstance(item, dict) else item for item in sentences]

    def with_caption(self, record: Record, caption: Any, row_id: str, copy: Copy) -> Record:
        if caption == self.caption_of(record):
            return record
        kept = [
            (index, _reworded(sentence, copy.keep[key]))
            for index, (key, sentence) in enumerate(numbered(row_id, record["sentences"]))
            if key in copy.keep
        ]
        new = {**record, "sentences": [sentence for _, sentence in kept]}
        if len(record.get("sentids") or ()) == len(record["sentences"]):
            new["sentids"] = [record["sentids"][index] for index, _ in kept]
        return new


def _reworded(sentence: Any, raw: str | None) -> Any:
    if raw is None or not isinstance(sentence, dict):
        return sentence if raw is None else raw
    # Training code reads the tokens, so a false word must leave them too.
    tokens = {"tokens": re.findall(r"\w+", raw.lower())} if "tokens" in sentence else {}
    return {**sentence, "raw": raw, **tokens}
