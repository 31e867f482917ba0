"""A dataset of any layout, as the rest of capcheck sees it."""

import random
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, chain, groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from capcheck.core.errors import BadImage
from capcheck.core.types import Sample
from capcheck.datasets import guard, storage
from capcheck.datasets.counting import about_how_many
from capcheck.datasets.errors import READ_ERRORS, describe_damage, until_damage
from capcheck.datasets.fingerprints import fingerprints
from capcheck.datasets.labelling import by_place, labelled
from capcheck.datasets.ledger import ABOUT_THE_DATASET, Ignored, Remark, Tally
from capcheck.datasets.names import Root, root_of
from capcheck.datasets.options import ReadOptions
from capcheck.datasets.source import Source
from capcheck.datasets.strays import Surroundings, UsedFiles
from capcheck.datasets.writing import write_copy

_POSITION = re.compile(r"#(\d{1,18})(?:@(\d{1,9}))?(?=/|$)")
# Enough to learn where a table keeps its images.
ROWS_GUARDED = 200


class Dataset:
    """Made by `open_dataset`."""

    def __init__(
        self,
        sources: list[Source],
        data: list[str],
        options: ReadOptions,
        notes: list[str],
        around: Surroundings | None = None,
        spool: TemporaryDirectory[str] | None = None,
    ) -> None:
        self.data = data
        self.options = options
        self.layout = " + ".join(dict.fromkeys(s.layout for s in sources if s.layout))
        self.tally = Tally()
        """What was passed over or is worth a remark, as far as the reading has come."""
        self.problems: list[str] = []
        """Why some of the data could not be read. Known once `samples()` is exhausted."""
        self.total_rows: int | None = None
        """Known then too, unless `limit` stopped the reading."""
        self._sources = sources
        self._notes = notes
        self._around = around or Surroundings()
        self._tallied: dict[str, int] = {}
        self._strays_tallied = False
        self._spool = spool
        self._by_name = {source.name: source for source in sources}
        self._roots = list(dict.fromkeys(source.root for source in sources))
        self._chosen: list[Collection[int]] | None = None
        self._counted: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """The spooled images stay with the dataset that made them."""
        return {**self.__dict__, "_spool": None}

    def close(self) -> None:
        if self._spool:
            self._spool.cleanup()

    @property
    def notes(self) -> list[str]:
        return self._notes + self.tally.notes()

    @property
    def size_hint(self) -> int | None:
        """About how many samples there are, where that is known without reading them."""
        columns = max(len(self.options.caption_columns), 1)
        if self._chosen is not None:
            return columns * sum(map(len, self._chosen))
        hints = [source.size_hint for source in self._sources]
        total = None if None in hints else sum(filter(None, hints))
        most = (columns * rows for rows in (self.options.limit, self.options.sample) if rows)
        known = self.total_rows or columns * (total or 0) or self._counted
        return min(filter(None, (known, *most)), default=None)

    def count_ahead(self) -> None:
        """Spend a moment on a `size_hint` for files that do not state their size."""
        if self._chosen is None and any(one.size_hint is None for one in self._sources):
            self._counted = about_how_many(self._sources, max(len(self.options.caption_columns), 1))

    def samples(self) -> Iterator[Sample]:
        if self.options.sample or self._chosen is not None:
            for source, chosen in zip(self._sources, self._choose(), strict=True):
                first_rows = islice(self._rows(source), max(chosen, default=-1) + 1)
                yield from (s for at, row in enumerate(first_rows) if at in chosen for s in row)
            return
        samples = 0
        for number, (_, row) in enumerate(self._read_all()):
            if number == self.options.limit:
                return
            samples += len(row)
            yield from row
        self.total_rows = samples

    def read_image(self, image: str) -> bytes:
        """The bytes of a sample's `image`."""
        if holder := self._holder(image):
            return holder[0].read_inside(*holder[1:])
        return self._root_of(image).read(image)

    def image_file_bytes(self, image: str) -> int:
        """The size of an image's own file, or 0 in an archive. Raises `BadImage` if missing."""
        if holder := self._holder(image):
            holder[0].check_inside(*holder[1:])
            return 0
        return self._root_of(image).find(image)[1]

    def fingerprints(self) -> dict[str, str]:
        """A value for each file of captions, or each folder of sidecar files."""
        return fingerprints(self._sources)

    def shards(self) -> list["Dataset"]:
        """A part for each file or folder. Their samples, in order, are this dataset's."""
        partial = self.options.limit or self.options.sample or self._chosen is not None
        parts = []
        for index, source in enumerate(self._sources):
            part = Dataset([source], self.data, self.options, self._notes)
            if partial:
                part._chosen = [self._choose()[index]]
                part.problems = [p for p in self.problems if p.startswith(f"{source.name} ")]
            if not partial or part.size_hint or part.problems:
                parts.append(part)
        return parts

    def check_run_folder(self, out: Path, option: str = "-o") -> None:
        """A run may lie beside the captions, where readers pass over it, but not among images."""
        first = chain.from_iterable(
            islice(until_damage(s.samples()), ROWS_GUARDED) for s in self._sources
        )
        images = [
            s.image for s in islice(first, ROWS_GUARDED) if s.image and not self._holder(s.image)
        ]
        names = [source.name for source in self._sources]
        places = guard.footprint(self.data, self.options.images, names, images)
        homes = {*self.data, *(root.location for root in self._roots)}
        apart = [place for place in places if place not in homes]
        guard.refuse_inside(out, apart, f"Give {option} a folder outside it.")

    def write(
        self,
        out: Path,
        keep: Mapping[str, str | None],
        gather: bool = False,
        texts_only: bool = False,
    ) -> list[Ignored]:
        """Copy the samples in `keep`. A string replaces the caption, and None leaves it.

        `gather` moves a row's one kept caption to the first of several columns.
        `texts_only` leaves out the sidecar files and images that do not change.
        Gives what the copy lacks besides the other samples and their files.
        """
        if self.options.id_column is not None:
            keep = by_place(keep, self._sources, self.options)
        return write_copy(self._sources, self._around, Path(out), keep, gather, texts_only)

    def source_bytes(self) -> int:
        """The size of the caption files and archives, without images that lie in folders."""
        return sum(storage.size_of(at) for s in self._sources for at in s.caption_files())

    def _holder(self, image: str) -> tuple[Source, int, int] | None:
        for match in _POSITION.finditer(image):
            if source := self._by_name.get(image[: match.start()]):
                return source, int(match[1]), int(match[2] or 1)
        return None

    def _root_of(self, image: str) -> Root:
        if not image:
            raise BadImage("missing image: the row names none")
        return root_of(image, self._roots)

    def _read_all(self) -> Iterator[tuple[int, list[Sample]]]:
        """Each row after the index of its source. In the end, the strays are tallied too."""
        used = UsedFiles() if self._around.folders and not self._strays_tallied else None
        for index, source in enumerate(self._sources):
            yield from ((index, row) for row in self._rows(source, used))
        for _, stray in used.strays(self._around.listings()) if used else ():
            is_about = ABOUT_THE_DATASET.match(storage.base_name(stray.name))
            if stray.name not in self._around.explained and not is_about:
                self.tally.add(stray)
        self._strays_tallied = True

    def _rows(self, source: Source, used: UsedFiles | None = None) -> Iterator[list[Sample]]:
        """What `limit` and `sample` count: a sample, or all of a row's from several columns."""
        samples = self._read(source, used)
        if not self.options.caption_columns[1:]:
            return ([sample] for sample in samples)
        rows = groupby(samples, lambda sample: sample.origin.row if sample.origin else sample.id)
        return (list(row) for _, row in rows)

    def _read(self, source: Source, used: UsedFiles | None = None) -> Iterator[Sample]:
        heard = 0
        try:
            contents = used.watch(source, source.contents()) if used else source.contents()
            for found in labelled(contents, source, self.options):
                if isinstance(found, Sample):
                    yield found
                elif isinstance(found, Ignored | Remark):
                    heard += 1
                    if heard > self._tallied.get(source.name, 0):  # Else an earlier pass had it.
                        self._tallied[source.name] = heard
                        self.tally.add(found)
        except READ_ERRORS as error:
            if (problem := describe_damage(source.name or ".", error)) not in self.problems:
                self.problems.append(problem)

    def _choose(self) -> list[Collection[int]]:
        """For each source, the positions of the rows that `limit` or `sample` takes."""
        if self._chosen is None:
            self._chosen = self._draw() if self.options.sample else self._first()
        return self._chosen

    def _first(self) -> list[Collection[int]]:
        limit, seen, samples = self.options.limit or 0, 0, 0
        chosen: list[Collection[int]] = []
        for source in self._sources:
            # One row more than the limit shows whether it leaves any out.
            sizes = [len(row) for row in islice(self._rows(source), limit + 1 - seen)]
            chosen.append(range(min(len(sizes), limit - seen)))
            seen, samples = seen + len(sizes), samples + sum(sizes)
        self.total_rows = samples if seen <= limit else None
        return chosen

    def _draw(self) -> list[Collection[int]]:
        counts, samples = [0] * len(self._sources), 0
        for index, row in self._read_all():
            counts[index] += 1
            samples += len(row)
        starts = [0, *accumulate(counts)]
        self.total_rows = samples
        size = min(self.options.sample or 0, starts[-1])
        rows = sorted(random.Random(self.options.seed).sample(range(starts[-1]), size))
        return [
            {row - start for row in rows[bisect_left(rows, start) : bisect_left(rows, start + n)]}
            for start, n in zip(starts, counts, strict=False)
        ]
