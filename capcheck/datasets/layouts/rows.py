"""What the layouts share whose rows name image files."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import IO, Any, NamedTuple

from capcheck.core.errors import CapcheckError
from capcheck.datasets import storage
from capcheck.datasets.columns import Columns, lookup
from capcheck.datasets.copying import Copy
from capcheck.datasets.errors import until_damage
from capcheck.datasets.folders import PATHS_TRIED, count_found
from capcheck.datasets.formats.base import Entry, Format, Record, Row
from capcheck.datasets.labelling import with_cells
from capcheck.datasets.layouts import inline
from capcheck.datasets.layouts.caption_columns import CaptionColumns
from capcheck.datasets.layouts.captions import Captions
from capcheck.datasets.ledger import Companion, Ignored, Remark
from capcheck.datasets.names import Root, escape, extension, is_image_name
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.paths import Locator, as_path
from capcheck.datasets.places import Changes, Column, Place, find, get, leaves, without
from capcheck.datasets.source import Content, Source, Unusable, make_sample, unusable_sample

SPOOLS_KEPT = 64
_FILE_NAME = re.compile(r"[^\n]+\.\w{1,12}")
_SEVERAL = Unusable("several images: the row's text is about more than one")


class View(NamedTuple):
    """One image of a row."""

    id: str
    number: int
    place: Place
    value: Any


class RowSource(Source):
    captions: Captions
    image_columns: list[Column]
    """The first that a row has a value in counts."""
    reference_column: Column | None = None
    names_its_folder = True
    """False where the layout leaves the images in some folder nearby."""
    keeps_images_apart = False
    """Whether a copy gives images from outside the dataset a folder of their own."""

    def __init__(self, table: Format, root: Root) -> None:
        super().__init__(table.location, root)
        self.table = table
        self.size_hint = table.size
        self.locator = Locator(self.location, root)
        self._names = ""
        self._side_files: dict[Column, Locator] = {}
        self.label_names: dict[str, Column] = {}

    def finish(self, columns: Columns, options: ReadOptions) -> None:
        """For a layout to call once it knows its images and captions."""
        self.reference_column = columns.named(options.reference_column, "--reference-column")
        if options.caption_columns[1:]:
            self.captions = self._several(columns, options.caption_columns)
        found = {name: lookup(columns.records, name) for name in options.label_columns}
        self.label_names = {name: column for name, column in found.items() if column}
        self.notes += columns.notes
        self._names = f"Its columns are: {columns.names()}. "
        self.find_images()
        self._find_side_files(columns)

    def _several(self, columns: Columns, names: Iterable[str]) -> CaptionColumns:
        found: dict[str, Captions] = {}
        for name in names:
            column = columns.column(name, "--caption-column")
            if any(column == other.column for other in found.values()):
                raise CapcheckError(f"--caption-column names '{name}' twice. Leave one out.")
            places = (place for record in columns.records for place, _ in find(record, column))
            found[name] = self.captions.beside(column, any(at[:-1] == column for at in places))
        return CaptionColumns(found)

    def find_images(self) -> None:
        if folder := self.locator.search(self.paths, widely=not self.names_its_folder):
            self.notes.append(f"The images of {self.name} are in {self.root.prefix_of(folder)}.")

    def images_of(self, record: Record) -> list[tuple[Place, Any]]:
        for column in self.image_columns:
            found = find(record, column)
            if any(value for _, value in found):
                return found
        return found if len(found) > 1 else []

    def columns(self) -> list[str] | None:
        """The columns to read, if not all."""
        used = [*self.image_columns, *self.captions.columns, self.reference_column]
        used += [*self._side_files, *self.label_names.values()]
        return [str(column[0]) for column in used if column]

    def row_id(self, number: int) -> str:
        return f"{self.name}:{number}"

    def contents(self) -> Iterator[Content]:
        return self.contents_of(self.table.entries(self.columns()))

    def contents_of(self, entries: Iterable[Entry]) -> Iterator[Content]:
        number = 0
        for entry in entries:
            if isinstance(entry, Ignored | Remark):
                yield entry._replace(name=f"{self.name} {entry.name}")
            elif isinstance(entry, Unusable):
                yield unusable_sample(self.row_id(number := number + 1), entry.reason)
            else:
                yield from self._row_contents(number := number + 1, entry)

    def _row_contents(self, number: int, record: Record) -> Iterator[Content]:
        reference = get(record, self.reference_column)
        cells = {n: self.table.shown(at, get(record, at)) for n, at in self.label_names.items()}
        for view in self._views(row_id := self.row_id(number), record):
            image = self.image_at(number, view)
            for found in self.captions.each(view.id, record):
                if isinstance(image, Unusable):
                    sample = unusable_sample(found.id, image.reason, found.value, "", reference)
                else:
                    sample = make_sample(found.id, image[0], found.value, image[1], reference)
                yield with_cells(sample, row_id, found, cells)
        for column, locator in self._side_files.items():
            paths = (_completed(locator, value) for _, value in find(record, column))
            yield from (Companion(locator.name_of(p)) for p in paths if isinstance(p, str))

    def image_at(self, number: int, view: View) -> tuple[str, Callable[[], bytes]] | Unusable:
        """The image's name, and the way to read it."""
        if inline.is_inline(view.value):
            return self.name_inside(number, view), partial(inline.decode, view.value)
        if isinstance(path := _completed(self.locator, view.value), Unusable):
            return path
        name = self.locator.name_of(path)
        return name, partial(self.root.read, name)

    def name_inside(self, number: int, view: View) -> str:
        return f"{self.name}#{number}" + f"@{view.number}" * (view.number > 1)

    def read_inside(self, position: int, view: int = 1) -> bytes:
        return _spool(self).read(position, view)

    def views(self) -> Iterator[tuple[int, View]]:
        """Each image of the file, after the number of its row."""
        for number, row in enumerate(until_damage(self.table.rows(self.columns())), 1):
            if isinstance(row, dict):
                yield from ((number, view) for view in self._views("", row))

    def _views(self, row_id: str, record: Record) -> list[View]:
        images = self.images_of(record)
        if len(images) <= 1:
            return [View(row_id, 1, *(images[0] if images else ((), None)))]
        if self.captions.is_about_one_image(record):
            return [View(row_id, 1, (), _SEVERAL)]
        return [View(f"{row_id}@{n}", n, *image) for n, image in enumerate(images, 1)]

    def paths(self) -> Iterator[str]:
        """The image paths in order, without those that repeat the one before."""
        last = None
        for _, view in self.views():
            if inline.is_inline(view.value) and last is None:
                return
            if isinstance(path := as_path(view.value), str) and path != last:
                yield (last := path)

    def image_folders(self) -> list[str]:
        return self.locator.folders

    def images_hint(self) -> str:
        if folder := self.locator.suggestion(self.paths):
            return f"The images seem to be in {folder}. If so, add --images {shlex.quote(folder)}"
        return "Give the folder of the images with --images, or their column with --image-column."

    def columns_hint(self) -> str:
        return self._names

    def _find_side_files(self, columns: Columns) -> None:
        """The other columns that name files, such as masks and latents."""
        values: dict[Column, list[str]] = defaultdict(list)
        candidates = columns.image_candidates()
        for record in columns.records:
            taken = {place for place, _ in self.images_of(record)}
            taken |= {caption.place for caption in self.captions.each("", record)}
            for column in dict(leaves(record)):
                for place, value in find(record, column):
                    path = as_path(value) if isinstance(value, str) else None
                    is_free = place not in taken and place[:-1] not in taken
                    if is_free and isinstance(path, str) and len(values[column]) < PATHS_TRIED:
                        is_name = column[0] in candidates or _FILE_NAME.fullmatch(path)
                        values[column] += [path] * bool(is_name)
        for side, paths in values.items():
            # One file for all rows is where they came from, and may hold the captions as they were.
            if len(paths) > 1 and len(set(paths)) == 1 and not is_image_name(paths[0]):
                continue
            for locator in (self.locator, Locator(self.location, self.root)):
                if any(count_found(folder, paths) for folder in locator.folders):
                    self._side_files.setdefault(side, locator)

    def write(self, copy: Copy) -> None:
        with copy.create(self.name) as target:
            self.rewrite(target, copy)

    def rewrite(self, target: IO[bytes], copy: Copy) -> None:
        self.table.rewrite(target, partial(self.edit, copy), self.columns())

    def edit(self, copy: Copy, number: int, row: Row) -> list[Changes]:
        if isinstance(row, Unusable):
            return [{}] * copy.takes(self.row_id(number))
        views = self._views(self.row_id(number), row)
        # Views of one report stay in one row, unless their captions now differ.
        groups: dict[str, tuple[Changes, list[View]]] = {}
        for view in views:
            if (changes := self.captions.edited(copy, view.id, row)) is not None:
                groups.setdefault(repr(changes), (changes, []))[1].append(view)
        for changes, kept in groups.values():
            for view in views:
                changes |= self.copy_image(copy, row, view) if view in kept else without(view.place)
            for column, locator in self._side_files.items():
                for place, value in find(row, column):
                    changes |= self._copy_side_file(copy, locator, place, value)
        return [changes for changes, _ in groups.values()]

    def copy_image(self, copy: Copy, record: Record, view: View) -> Changes:
        new = self.copied(copy, view.value)
        place = (*view.place, "path") if isinstance(view.value, dict) else view.place
        return {} if new is None else {place: new}

    def copied(self, copy: Copy, value: Any, locator: Locator | None = None) -> str | None:
        """Copy an image. Gives its new path, if the row's would not lead to it."""
        locator = locator or self.locator
        if inline.is_inline(value) or isinstance(path := _completed(locator, value), Unusable):
            return None
        new = copy.add_image(self.root, locator.name_of(path), self._home(locator), path)
        if not is_image_name(named := as_path(value)) and extension(path) != extension(str(named)):
            new = new.rpartition(".")[0]
        return None if new == named else new

    def _copy_side_file(self, copy: Copy, locator: Locator, place: Place, value: Any) -> Changes:
        if not isinstance(value, str) or isinstance(path := as_path(value), Unusable):
            return {}
        if is_image_name(path) or not extension(storage.base_name(path)):
            new = self.copied(copy, value, locator)
            return {} if new is None else {place: new}
        copy.add_named_file(self.root, locator.name_of(path), self._home(locator), path)
        return {}

    def _home(self, locator: Locator) -> str:
        """The folder of the copy that the paths start from."""
        folder = locator.folders[-1]
        home = self.root.prefix_of(folder)
        if folder == self.root.images or home.removeprefix(self.root.label).startswith("../"):
            name = escape(storage.base_name(folder)).lstrip(".").removesuffix(".zip") or "images"
            return posixpath.join(posixpath.dirname(self.name), name * self.keeps_images_apart)
        return home


def _completed(locator: Locator, value: Any) -> str | Unusable:
    path = as_path(value)
    return path if isinstance(path, Unusable) else locator.completed(path)


@lru_cache(SPOOLS_KEPT)
def _spool(source: RowSource) -> inline.Spool:
    views = source.views()
    return inline.Spool((n, v.number, v.value) for n, v in views if inline.is_inline(v.value))
