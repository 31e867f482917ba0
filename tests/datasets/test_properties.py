import json
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.datasets import open_dataset
from capcheck.datasets.images import decode_image
from tests.datasets import layouts
from tests.datasets.layouts import CAPTIONS, delimited, jsonl, outcome, png, put, put_tar, read

TRICKY = st.sampled_from([*"\"',;|\t\n\\[]{}# é\u2028\x1b😀", '""', "word"])
TEXT = st.lists(TRICKY, max_size=8).map("".join)
CAPTION = st.builds(lambda a, b, c: f"{a}x{b}y{c}".strip(), TEXT, TEXT, TEXT).filter(
    lambda text: not text.startswith("[")  # A cell that spells a list is read as one.
)
VALUE = st.recursive(
    st.none() | st.floats() | st.integers() | TEXT | st.sampled_from(["0.png", "gpt", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["raw", "from", "value", "path", "content", "result"]),
            inner,
            max_size=3,
        )
    ),
    max_leaves=6,
)
WRITERS = {
    "a.csv": delimited,
    "b.csv": lambda rows: delimited(rows, ";", "\r\n").encode("utf-16"),
    "a.tsv": lambda rows: delimited(rows, "\t"),
    "a.jsonl": jsonl,
    "a.json": lambda rows: json.dumps({"n": 1.25, "rows": rows}, indent=1, ensure_ascii=False),
}
IMAGE = png(0)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        put(Path(folder, "data/0.png"), IMAGE)
        yield Path(folder, "data"), Path(folder, "out")


@settings(max_examples=120)
@given(
    st.sampled_from([*WRITERS, "a.tar"]),
    st.lists(st.tuples(CAPTION, st.booleans(), st.none() | CAPTION), min_size=1, max_size=4),
    st.integers(1, 9),
)
def test_any_caption_survives_reading_and_copying(name, plan, chunk):
    captions = [caption for caption, _, _ in plan]
    with (
        scratch() as (data, out),
        patch("capcheck.datasets.formats.jsondoc.CHUNK_CHARACTERS", chunk),
    ):
        if name in WRITERS:
            put(data / name, WRITERS[name]([{"text": c, "image": "0.png"} for c in captions]))
        else:
            members = [m for c in captions for m in (("k.png", IMAGE), ("k.txt", c))]
            put_tar(data / name, members)
        dataset = open_dataset(data / name)
        samples = list(dataset.samples())
        assert [sample.caption for sample in samples] == captions
        assert not dataset.problems

        kept = [(s, new) for s, (_, keep, new) in zip(samples, plan, strict=True) if keep]
        if kept:
            dataset.write(out, {sample.id: new for sample, new in kept})
            assert read(out) == [(0, new or sample.caption) for sample, new in kept]


@pytest.mark.parametrize(
    "make",
    [
        layouts.jsonl_with_paths_upward,
        layouts.json_in_an_object,
        layouts.gzipped_tsv,
        layouts.llava,
        layouts.karpathy,
        layouts.gzipped_tar_sorted_by_kind,
        lambda folder: layouts.webdataset_shards(folder) / "00000.tar",
    ],
)
def test_a_file_cut_anywhere_is_never_taken_for_whole(make, tmp_path):
    path = make(tmp_path / "data")
    whole, expected = path.read_bytes(), read(path)
    cuts = range(0, len(whole), 256 if path.suffix == ".tar" else len(whole) // 40)
    kept_some = False
    for cut in cuts:
        path.write_bytes(whole[:cut])
        try:
            dataset = open_dataset(path)
        except CapcheckError:
            continue
        good = {s.id: o for s in dataset.samples() if not isinstance(o := outcome(s), str)}
        assert list(good.values()) == expected[: len(good)]
        at_line_end = path.suffix == ".jsonl" and b"\n" in whole[cut - 1 : cut + 1]
        if len(good) < len(expected) and not at_line_end:
            assert dataset.problems[0].startswith(path.name)
        kept_some |= bool(dataset.problems)
        dataset.write(tmp_path / f"out{cut}", dict.fromkeys(good))
        copy = open_dataset(tmp_path / f"out{cut}")
        assert list(map(outcome, copy.samples())) == list(good.values())
        assert not copy.problems
    assert kept_some


@settings(max_examples=150)
@given(
    st.sampled_from(
        [
            {"image": "0.png", "caption": "A cat"},
            {"image_id": 0, "caption": "A cat"},
            {"filename": "0.png", "filepath": "", "sentences": [{"raw": "A cat"}], "sentids": [1]},
            {"image": "0.png", "conversations": layouts.conversation("<image>", "A cat")},
            {"images": ["0.png"], "messages": layouts.messages(layouts.parts(""), "A cat")},
            {"data": {"image": "0.png"}, "annotations": [layouts.text_area("A cat")]},
        ]
    ).flatmap(
        lambda good: st.lists(
            st.fixed_dictionaries({key: st.just(value) | VALUE for key, value in good.items()})
            | VALUE.filter(lambda value: not isinstance(value, dict)),
            max_size=4,
        ).map(lambda rows: [good, *rows])
    )
)
def test_any_json_row_is_accounted_for(rows):
    with scratch() as (data, out):
        dataset = open_dataset(put(data / "a.jsonl", jsonl(rows)))
        samples = list(dataset.samples())
        assert outcome(samples[0]) == (0, "A cat")
        assert len({sample.id for sample in samples}) == len(samples) >= len(rows)
        for sample in samples:
            assert f"{sample.id}{sample.image}{sample.caption}{sample.problem}".encode()
        good = [sample for sample in samples if not isinstance(outcome(sample), str)]
        dataset.write(out, {sample.id: "New" for sample in good})
        assert read(out) == [(0, "New")] * len(good)


@pytest.mark.parametrize(
    "make",
    [layouts.csv_table, layouts.coco, layouts.parquet_table, layouts.gzipped_tar_sorted_by_kind],
)
def test_damaged_bytes_never_crash_a_reader(make, tmp_path):
    path = make(tmp_path)
    whole = path.read_bytes()

    @given(st.integers(0, len(whole) - 1), st.binary(min_size=1, max_size=4))
    def check(position, junk):
        path.write_bytes(whole[:position] + junk + whole[position + len(junk) :])
        with suppress(CapcheckError):
            samples = list(open_dataset(path).samples())
            assert len({sample.id for sample in samples}) == len(samples)
            for sample in samples:
                with suppress(BadImage):
                    assert decode_image(sample.read()).mode == "RGB"

    check()
    path.write_bytes(whole)
    assert read(path) == list(enumerate(CAPTIONS))
