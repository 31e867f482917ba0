import itertools
import pickle
import tempfile
from collections import Counter

import click
import pytest
from click.testing import CliRunner
from PIL import Image

from capcheck.cli.reading import reading_options
from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.preview import preview
from tests.datasets import layouts
from tests.datasets.layouts import CAPTIONS, jsonl, outcome, pixels, png, put, read

PAIRS = list(enumerate(CAPTIONS))


@pytest.fixture
def shards(tmp_path):
    put(tmp_path / "0.png", png(0))
    for shard, size in enumerate((10, 30, 60)):
        rows = [{"image": "0.png", "caption": f"{shard} {n}"} for n in range(size)]
        put(tmp_path / f"part-0{shard}.jsonl", jsonl(rows))
    return tmp_path


def ids(dataset):
    return [sample.id for sample in dataset.samples()]


def test_ways_to_name_the_same_shards(shards, monkeypatch):
    monkeypatch.chdir(shards)
    files = sorted(shards.glob("*.jsonl"))
    expected = ids(open_dataset(shards))
    assert len(set(expected)) == 100
    for data in (
        "part-{00..02}.jsonl",
        "*.jsonl",
        "*",
        files,
        [*files, files[0]],
        f"file://{shards}",
    ):
        dataset = open_dataset(data)
        assert ids(dataset) == expected
        assert all(argument.startswith(str(shards)) for argument in dataset.data)


@pytest.mark.parametrize(
    "name", ["csv_table", "coco", "kohya", "webdataset_shards", "zip_of_images"]
)
def test_windows_paths(name, tmp_path, monkeypatch):
    """Simulated: folders named C: and D: in the working directory stand for the drives."""
    monkeypatch.chdir(tmp_path)
    data = layouts.LAYOUTS[name][1](tmp_path / "C:/data")
    dataset = open_dataset(str(data.relative_to(tmp_path)).replace("/", "\\"))
    assert dataset.data[0].startswith("C:/data")
    assert list(map(outcome, dataset.samples())) == PAIRS
    assert ids(dataset) == ids(open_dataset(data))
    dataset.write(tmp_path / "out", dict.fromkeys(ids(dataset)))
    assert read(tmp_path / "out") == PAIRS


def test_paths_on_another_drive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layouts.csv_table(tmp_path / "D:")
    rows = [{"image": path, "text": "A cat"} for path in ("D:/images/0.png", "D:\\images\\1.png")]
    put(tmp_path / "C:/a.jsonl", jsonl(rows))
    dataset = open_dataset("file:///C:/a.jsonl")
    assert [sample.image for sample in dataset.samples()] == ["D:/images/0.png", "D:/images/1.png"]
    dataset.write(tmp_path / "out", dict.fromkeys(ids(dataset)))
    assert (tmp_path / "out/images/1.png").read_bytes() == png(1)
    assert read(["C:\\a.jsonl", "D:\\pairs.csv"]) == [(0, "A cat"), (1, "A cat"), *PAIRS]


def test_the_same_name_in_two_folders_gives_two_ids(tmp_path):
    dataset = open_dataset([layouts.csv_table(tmp_path / "a"), layouts.csv_table(tmp_path / "b")])
    assert ids(dataset)[::5] == ["a/pairs.csv:1", "b/pairs.csv:1"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("part-{00..03}.jsonl", {}, "part-03.jsonl .* does not exist"),
        ("{0..99999999999}.tar", {}, "more than 1,000,000 files"),
        ("{0..9999}/{a,{0..999}}.tar", {}, "more than 1,000,000 files"),
        ("{0..99999999..9999999}.tar", {}, "0.tar .* does not exist"),
        ("*.tar", {}, "Nothing matches"),
        ("0.png", {}, "no .txt or .caption"),
        ("nosuchscheme://a/b", {}, "Cannot open"),
        (".", {"images": "gone"}, "--images .* is not a folder"),
        (".", {"limit": 0}, "--limit must be"),
        (".", {"limit": 1, "sample": 1}, "not both"),
        ([], {}, "empty"),
        ([1, 2], {}, "Item 0 of the data is not a pair"),
        ([(b"junk", "A cat")], {}, "unreadable image"),
        (7, {}, "type int"),
    ],
)
def test_bad_arguments(shards, monkeypatch, data, options, message):
    monkeypatch.chdir(shards)
    with pytest.raises(CapcheckError, match=message):
        read(data, **options)


@pytest.mark.parametrize(("limit", "total"), [(10, None), (15, None), (100, 100), (500, 100)])
def test_limit(shards, limit, total):
    dataset, other = (open_dataset(shards, ReadOptions(limit=limit)) for _ in range(2))
    assert ids(dataset) == ids(open_dataset(shards))[:limit]
    assert [key for part in other.shards() for key in ids(part)] == ids(dataset)
    assert dataset.total_rows == other.total_rows == total


def test_a_sample_is_seeded_and_even_over_all_shards(shards):
    draws = [open_dataset(shards, ReadOptions(sample=20, seed=seed)) for seed in range(40)]
    first = ids(draws[0])
    assert len(set(first)) == draws[0].size_hint == 20 and draws[0].total_rows == 100
    assert first == ids(open_dataset(shards, ReadOptions(sample=20))) != ids(draws[1])
    parts = pickle.loads(pickle.dumps(draws[0].shards()))
    assert [key for part in parts for key in ids(part)] == first

    counts = Counter(key.partition(":")[0] for draw in draws for key in ids(draw))
    assert [count for _, count in sorted(counts.items())] == pytest.approx([80, 240, 480], abs=35)
    assert len(ids(open_dataset(shards, ReadOptions(sample=999)))) == 100


@pytest.mark.parametrize("content", ["", '{"image": "0.p', '{"other": 1}\n'])
@pytest.mark.parametrize("sample", [None, 3])
def test_a_lost_shard_makes_the_dataset_incomplete(shards, content, sample):
    put(shards / "part-01.jsonl", content)
    dataset = open_dataset(shards, ReadOptions(sample=sample))
    parts = dataset.shards()
    assert len(ids(dataset)) == sum(len(ids(part)) for part in parts) == (sample or 70)
    assert [problem.split()[0] for problem in dataset.problems] == ["part-01.jsonl"]
    assert [problem for part in parts for problem in part.problems] == dataset.problems


def test_a_cut_parquet_shard_is_named(tmp_path):
    shard = min(layouts.hugging_face(tmp_path).rglob("*.parquet"))
    shard.write_bytes(shard.read_bytes()[:-20])
    dataset = open_dataset(tmp_path)
    assert list(map(outcome, dataset.samples())) == PAIRS[3:]
    assert dataset.problems[0].startswith(f"data/{shard.name} is cut short")


def test_pairs_from_a_generator(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = put(tmp_path / "2.png", png(2))
    images = [
        Image.fromarray(pixels(0)),
        png(1),
        path,
        pixels(3),
        pixels(4).transpose(2, 0, 1) / 255,
    ]
    pairs = [
        *zip(images, CAPTIONS, strict=True),
        (None, "a"),
        (3, "a"),
        (str(path), float("nan"), "true"),
    ]
    with open_dataset(iter(pairs)) as dataset:
        expected = [*PAIRS, "missing image", "unreadable image", "empty caption"]
        for _ in range(2):
            assert list(map(outcome, dataset.samples())) == expected
        [part] = pickle.loads(pickle.dumps(dataset.shards()))
        assert ids(part) == list("01234567")
        assert list(dataset.samples())[-1].reference == "true"
        assert dataset.data == []
    assert list(tmp_path.iterdir()) == [path]


def test_an_endless_generator_with_a_limit():
    assert read(itertools.repeat((png(0), "A cat")), limit=2) == [(0, "A cat")] * 2


def test_rows_of_a_hugging_face_dataset():
    rows = [{"image": Image.fromarray(pixels(n)), "text": text, "id": n} for n, text in PAIRS]
    assert read(rows) == PAIRS


def test_preview(tmp_path):
    rows = layouts.records(tmp_path)
    rows = [rows[0], *rows, {**rows[0], "caption": None}, {**rows[0], "file_name": "gone.png"}]
    found = preview(open_dataset(put(tmp_path / "a.jsonl", jsonl(rows) + '{"cut')))

    assert (found.layout, found.rows, found.images) == ("jsonl table", 8, 6)
    assert found.causes == {"empty caption": 1, "missing image": 1}
    assert list(map(outcome, found.pairs)) == PAIRS[:3]
    assert found.problems == ["a.jsonl is cut short in line 9"]
    assert found.source_bytes == sum(path.stat().st_size for path in tmp_path.rglob("*.*"))


def test_the_command_line_options_make_read_options():
    made = []
    command = click.command()(reading_options(lambda **given: made.append(ReadOptions(**given))))
    CliRunner().invoke(command, ["--images", "x", "--caption-column", "c", "--sample", "3"])
    assert made == [ReadOptions(images="x", caption_column="c", sample=3)]
