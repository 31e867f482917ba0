"""Each member, file and line is a row, goes with one, or is named with a reason."""

import json
import random
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capcheck.core.errors import BadImage, CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.errors import Damaged
from capcheck.datasets.formats.cells import split, with_cells
from capcheck.datasets.formats.jsontext import patched
from capcheck.datasets.places import DROP, changed
from tests.datasets import layouts
from tests.datasets.layouts import LAYOUTS, jsonl, outcome, png, put, put_tar, put_zip, read

FUZZ_TURNS = 40
WORDS = ["cat", '12"', '"open"', "a,b", "café", "猫", "it's", "x;y", "|", "#1", "{}", "1.png", "\\"]
STEMS = ["{}", "shot {} 10.15.01", "a.v{}", "{}_jpg.rf.9f", "v1.2/{}", "x#{}", "猫{}"]


def caption_from(draw):
    return " ".join(["A", *draw.choices(WORDS, k=draw.randint(1, 5)), f"no{draw.random()}"])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", LAYOUTS)
def test_generated_rows_are_all_read_and_copied(name, seed, tmp_path, monkeypatch):
    draw = random.Random(f"{name} {seed}")
    captions = [caption_from(draw) for _ in range(5)]
    monkeypatch.setattr(layouts, "CAPTIONS", captions)
    dataset = open_dataset(LAYOUTS[name][1](tmp_path / "data"))
    samples = list(dataset.samples())
    assert list(map(outcome, samples)) == list(enumerate(captions))

    kept = sorted(draw.sample(range(5), draw.randint(2, 5)))
    new = {n: draw.choice([None, caption_from(draw)]) for n in kept}
    dataset.write(tmp_path / "out", {samples[n].id: new[n] for n in kept})
    assert read(tmp_path / "out") == [(n, new[n] or captions[n]) for n in kept]


def pile(draw):
    """Named files, with the rows that they should give and the names that are part of none."""
    files, rows, strays = [], [], set()
    for n in range(draw.randint(3, 9)):
        stem = draw.choice(STEMS).format(n)
        kind = "pair" if n < 2 else draw.choice(["pair", "pair", "image", "caption", "stray"])
        own = [(f"{stem}.png", png(n))] * (kind in ("pair", "image"))
        own += [(f"{stem}.txt", f"Caption {n}")] * (kind in ("pair", "caption"))
        if kind == "pair":
            own += [(f"{stem}.{end}", "{}") for end in draw.sample(["npy", "meta.json", "json"], 2)]
        if kind == "stray":
            own = [(draw.choice([f"{stem}.npy", f"notes{n}", f".{n}.png"]), "?")]
            strays.add(own[0][0])
        else:
            causes = {"image": "missing caption", "caption": "missing image"}
            rows.append(causes.get(kind, (n, f"Caption {n}")))
        files += own
    if draw.random() < 0.5:
        draw.shuffle(files)
    return files, rows, strays


def names_in(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return set(archive.namelist())
    if path.is_file():
        with tarfile.open(path) as archive:
            return set(archive.getnames())
    return {file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file()}


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("container", ["a.tar", "a.tar.gz", "a.zip", ""])
def test_every_member_of_a_generated_pile_is_accounted_for(container, seed, tmp_path):
    files, rows, strays = pile(random.Random(seed))
    data = tmp_path / "data" / container
    if container:
        (put_zip if container == "a.zip" else put_tar)(data, files)
    else:
        for name, content in files:
            put(data / name, content)
    dataset = open_dataset(data)
    samples = list(dataset.samples())
    assert sorted(map(str, map(outcome, samples))) == sorted(map(str, rows))
    assert len({sample.id for sample in samples}) == len(rows)
    assert bool(strays) == any(note.startswith("Passed over") for note in dataset.notes)

    left_out = dataset.write(tmp_path / "out", {sample.id: None for sample in samples})
    listed = {name[len(container) + 1 :] if container else name for name, _ in left_out}
    assert listed == strays
    assert names_in(tmp_path / "out" / container) == {name for name, _ in files} - strays


def ids(data, **options):
    return [sample.id for sample in open_dataset(data, ReadOptions(**options)).samples()]


@pytest.mark.parametrize(
    ("suffixes", "options"),
    [
        (("png", "txt", "seg.png", "en.txt"), {}),
        (("image.png", "txt"), {}),
        (("png", "caption.txt"), {}),
        (("rf.png", "rf.txt"), {}),
        (("left.png", "txt", "right.png"), {"image_column": "left.png"}),
        (
            ("l.png", "l.txt", "r.png", "r.txt"),
            {"image_column": "l.png", "caption_column": "l.txt"},
        ),
    ],
)
def test_dotted_suffixes_keep_webdatasets_keys(suffixes, options, tmp_path):
    contents = [png(0), "A cat", png(1), "Other"]
    members = [
        (f"{k}.{s}", data) for k in "ab" for s, data in zip(suffixes, contents, strict=False)
    ]
    tar = put_tar(tmp_path / "0.tar", members)
    assert ids(tar, **options) == ["0.tar:a", "0.tar:b"]
    assert read(tar, **options) == [(0, "A cat")] * 2
    open_dataset(tar, ReadOptions(**options)).write(tmp_path / "out", {"0.tar:b": None})
    assert names_in(tmp_path / "out/0.tar") == {f"b.{suffix}" for suffix in suffixes}


def test_dotted_names_far_into_a_shard_are_rows(tmp_path):
    stems = [*map(str, range(80)), "0.2", "0", "late 10.15.01"]
    members = [(f"{s}.{kind}", data) for s in stems for kind, data in (("png", png(0)), ("txt", s))]
    tar = put_tar(tmp_path / "0.tar", members)
    assert read(tar) == [(0, stem) for stem in stems]
    assert len(set(ids(tar))) == len(stems)


def test_links_and_a_joined_tar_are_not_passed_in_silence(tmp_path):
    tar = put_tar(tmp_path / "0.tar", [("a.png", png(0)), ("a.txt", "A cat")])
    with tarfile.open(tar, "a") as archive:
        for kind in ("png", "txt"):
            link = tarfile.TarInfo(f"b.{kind}")
            link.type, link.linkname = tarfile.LNKTYPE, f"a.{kind}"
            archive.addfile(link)
    assert read(tar) == [(0, "A cat"), "missing image"]

    put(tar, tar.read_bytes() + bytes(50_000) + tar.read_bytes())
    dataset = open_dataset(tar)
    assert len(list(dataset.samples())) == 2 and "damaged" in dataset.problems[0]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_zip_names_the_members_that_no_path_leads_to(tmp_path):
    members = [("a.png", png(0)), ("a.txt", "Old"), ("a.txt", "New"), ("../b.png", png(1))]
    dataset = open_dataset(put_zip(tmp_path / "data/a.zip", members))
    assert list(map(outcome, dataset.samples())) == [(0, "New")]
    assert "a.zip/a.txt, a.zip/../b.png" in dataset.notes[-1]
    dataset.write(tmp_path / "deep/out", {"a.zip/a.png": None})
    assert names_in(tmp_path / "deep") == {"out/a.zip"}


@pytest.mark.parametrize("sample", [None, 2])
def test_lines_and_files_that_are_no_rows_are_named_once(sample, tmp_path):
    rows = layouts.records(tmp_path)
    put(tmp_path / "a.jsonl", f"{jsonl(rows[:2])}\n# {jsonl(rows[2:3])}{jsonl(rows[3:])}")
    dataset = open_dataset(tmp_path, ReadOptions(sample=sample))
    for _ in range(2):
        list(dataset.samples())
        assert dataset.notes == [
            "Passed over as a comment: a.jsonl line 4.",
            "Passed over as part of no row: images/2.png.",
        ]


def test_what_a_document_holds_besides_its_rows_is_named(tmp_path):
    path = layouts.coco(tmp_path)
    document = json.loads(path.read_text())
    document["annotations"].pop()
    both = {"train": layouts.records(tmp_path), "test": [{"image": "images/0.png"}]}
    table = "Batch 2,by us\n" + layouts.delimited(both["train"])
    for file, content, expected in [
        (path, json.dumps(document), "no annotation is about: captions_val2014.json image 4."),
        (tmp_path / "a.json", json.dumps(both), "another list of records: a.json 'test'."),
        (tmp_path / "a.csv", table, "above the header: a.csv line 1."),
    ]:
        dataset = open_dataset(put(file, content))
        list(dataset.samples())
        assert dataset.notes[-1].endswith(expected)


SCRAPS = st.sampled_from([*'",\t;| \r\nx', '""', "\n", "\n", "a.jpg", '12"', "é"])
SOUP = st.lists(SCRAPS, max_size=30).map("".join)


@settings(max_examples=400)
@given(SOUP, st.sampled_from(",\t;|"), SOUP)
def test_the_splitter_loses_no_text_and_an_edit_changes_one_cell(text, delimiter, new):
    lines = f"{text}\nz.jpg{delimiter}end\n".splitlines(keepends=True)
    pieces = []
    with suppress(Damaged):
        pieces.extend(split(iter(lines), delimiter))
        assert "".join(piece.text for piece in pieces) == "".join(lines)
    for piece in filter(lambda piece: piece.cells, pieces):
        edited = with_cells(piece.text.rstrip("\r\n"), delimiter, {0: f"x{new}x"}) + "\n"
        again = list(split(iter(edited.splitlines(keepends=True)), delimiter))
        if "a.jpg" not in new and delimiter not in new:  # Else it may pass for rows of its own.
            expected = [f"x{new}x", *piece.cells[1:]]
            assert [[cell.strip() for cell in p.cells] for p in again] == [
                [cell.strip() for cell in expected]
            ]


JSON = st.recursive(
    st.none() | st.integers() | st.text('a"\\,:]} é', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a",:', max_size=2), inner),
    max_leaves=10,
)


def places_in(value, place=()):
    members = (
        enumerate(value)
        if isinstance(value, list)
        else value.items()
        if isinstance(value, dict)
        else ()
    )
    return [p for key, inner in members for p in [(*place, key), *places_in(inner, (*place, key))]]


@settings(max_examples=80)
@given(
    st.dictionaries(st.text("ab", max_size=2), JSON, min_size=1),
    st.sampled_from([None, 0, 2]),
    st.data(),
)
def test_changing_json_as_text_is_changing_its_value(record, indent, data):
    places = st.sampled_from([*places_in(record), ("new",)])
    changes = data.draw(st.dictionaries(places, st.just(DROP) | JSON, max_size=3))
    text = patched(json.dumps(record, indent=indent), changes)
    assert json.loads(text) == changed(record, changes)


@pytest.mark.parametrize(
    "make",
    [
        layouts.gzipped_tsv,
        layouts.flickr8k,
        layouts.kohya_metadata,
        layouts.label_studio,
        layouts.llama_factory,
        layouts.openai_with_images_inline,
        layouts.tar_of_dotted_names,
        layouts.zip_of_images,
        layouts.lists_of_images_in_parquet,
        lambda folder: min(layouts.saved_to_disk(folder).rglob("*.arrow")),
    ],
)
def test_mangled_files_are_read_copied_or_refused_without_a_crash(make, tmp_path):
    path = make(tmp_path / "data")
    whole, draw, opened = path.read_bytes(), random.Random(0), 0
    for turn in range(FUZZ_TURNS):
        start = draw.randrange(len(whole))
        junk = draw.choice([b"", b"0", b'"', b"null", b"[]", draw.randbytes(2)])
        end = start + draw.choice([len(junk), len(junk), 9, len(whole)])
        path.write_bytes(whole[:start] + junk + whole[end:])
        with suppress(CapcheckError):
            dataset = open_dataset(path)
            samples = list(dataset.samples())
            opened += 1
            assert len({sample.id for sample in samples}) == len(samples)
            for sample in samples:
                with suppress(BadImage):
                    sample.read()
            dataset.write(tmp_path / f"out{turn}", {s.id: "New" for s in samples if not s.problem})
    assert opened
