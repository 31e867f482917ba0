import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.layouts.requests import asks_for_caption
from capcheck.datasets.preview import preview
from tests.datasets import layouts
from tests.datasets.layouts import (
    CAPTIONS,
    LAYOUTS,
    conversation,
    jsonl,
    number_of,
    outcome,
    png,
    put,
    put_images,
    put_tar,
    read,
)

PAIRS = list(enumerate(CAPTIONS))
every_layout = pytest.mark.parametrize("name", LAYOUTS)


@every_layout
def test_every_layout_gives_the_same_pairs(name, tmp_path):
    layout, make = LAYOUTS[name]
    dataset = open_dataset(make(tmp_path / "data"))
    samples = list(dataset.samples())

    assert dataset.layout == layout
    assert list(map(outcome, samples)) == PAIRS
    assert len({sample.id for sample in samples}) == dataset.total_rows == 5
    assert dataset.problems == []
    assert not [note for note in dataset.notes if "Not read" in note or "Other cand" in note]
    assert list(dataset.samples()) == samples

    parts = pickle.loads(pickle.dumps(dataset.shards()))
    assert [sample for part in parts for sample in part.samples()] == samples

    options = ReadOptions(**json.loads(json.dumps(asdict(dataset.options))))
    with ThreadPoolExecutor(4) as pool:
        images = pool.map(
            open_dataset(dataset.data, options).read_image, [s.image for s in samples[::-1]]
        )
        assert list(map(number_of, images)) == [4, 3, 2, 1, 0]


@every_layout
def test_ids_and_fingerprints_survive_a_move(name, tmp_path):
    data = LAYOUTS[name][1](tmp_path / "data")
    shutil.copytree(tmp_path / "data", tmp_path / "moved [1]", copy_function=shutil.copy)
    here, there = (
        open_dataset(data),
        open_dataset(tmp_path / "moved [1]" / data.relative_to(tmp_path / "data")),
    )

    assert [s.id for s in here.samples()] == [s.id for s in there.samples()]
    assert here.fingerprints() == there.fingerprints() != {}


@pytest.mark.parametrize("make", [layouts.csv_table, layouts.webdataset_shards, layouts.kohya])
def test_fingerprints_see_an_edit_that_keeps_size_and_time(make, tmp_path):
    data = make(tmp_path / "data")
    before = open_dataset(data).fingerprints()
    for path in (tmp_path / "data").rglob("*.*"):
        if path.is_file() and b"A bus" in path.read_bytes():
            status = path.stat()
            path.write_bytes(path.read_bytes().replace(b"A bus", b"A car"))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert open_dataset(data).fingerprints() != before


@pytest.mark.parametrize("make", [layouts.coco, layouts.coco_results, layouts.flickr8k])
def test_a_folder_is_searched_for_its_caption_file(make, tmp_path):
    make(tmp_path)
    assert read(tmp_path) == PAIRS


def test_flickr8k_with_the_files_that_come_with_it(tmp_path):
    tokens = layouts.flickr8k(tmp_path)
    put(tokens.with_name("Flickr8k.lemma.token.txt"), "0.png#0\tA cat sit\n")
    put(tokens.with_name("ExpertAnnotations.txt"), "0.png\t1.png#2\t1\t2\t1\n")
    put(tokens.with_name("Flickr_8k.trainImages.txt"), "0.png\n1.png\n")
    put(tokens, tokens.read_text() + "5.png.1#0\tA bird\n")
    assert read(tmp_path) == read(tokens) == [*PAIRS, "missing image"]


def test_recaptioned_shards_name_the_field_and_the_other_candidates(tmp_path):
    meta = json.dumps({"recaption": "A new caption", "url": "http://x/a.jpg"})
    tar = put_tar(tmp_path / "0.tar", [("a.jpg", png(0)), ("a.txt", "old alt"), ("a.json", meta)])

    assert read(tar) == [(0, "old alt")]
    assert open_dataset(tar).notes == [
        "Captions are read from the field 'txt'. "
        "Other candidates for --caption-column: json.recaption."
    ]
    options = ReadOptions(caption_column="json.recaption", reference_column="txt")
    [sample] = open_dataset(tar, options).samples()
    assert (sample.caption, sample.reference) == ("A new caption", "old alt")
    with pytest.raises(CapcheckError, match=r"no field 'json.new'.*json.recaption"):
        read(tar, caption_column="json.new")


def test_a_tar_sorted_by_kind_still_prefers_txt(tmp_path):
    kinds = {"png": png(0), "json": '{"caption": "json"}', "txt": "txt"}
    members = [(f"{n}.{kind}", data) for kind, data in kinds.items() for n in range(40)]
    assert read(put_tar(tmp_path / "0.tar", members)) == [(0, "txt")] * 40


def test_tar_samples_that_lack_a_member_or_repeat_a_key(tmp_path):
    members = [("a.png", png(0)), ("a.png", png(1)), ("a.txt", "one"), ("b.txt", "alone")]
    samples = list(open_dataset(put_tar(tmp_path / "0.tar", members)).samples())
    assert {sample.id: outcome(sample) for sample in samples} == {
        "0.tar:a.2": (1, "one"),
        "0.tar:a": "missing caption",
        "0.tar:b": "missing image",
    }


def test_two_images_in_a_sample_are_ambiguous(tmp_path):
    tar = put_tar(tmp_path / "0.tar", [("a.jpg", png(0)), ("a.png", png(1)), ("a.txt", "A cat")])
    with pytest.raises(CapcheckError, match="--image-column"):
        read(tar)
    assert read(tar, image_column="png") == [(1, "A cat")]


def test_either_half_of_a_parquet_image_can_be_null(tmp_path):
    put(tmp_path / "1.png", png(1))
    images = [{"bytes": png(0), "path": None}, {"bytes": None, "path": "1.png"}, None]
    images += [{"bytes": None, "path": None}, {"bytes": b"", "path": "x.png"}]
    pq.write_table(pa.table({"x": images, "caption": CAPTIONS}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [*PAIRS[:2], *["missing image"] * 2, "empty image"]
    assert preview(open_dataset(tmp_path)).causes == {"missing image": 2, "empty image": 1}


def test_parquet_images_can_be_read_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr("capcheck.datasets.layouts.embedded.RECENT_BYTES", 0)
    table = pa.table({"jpg": [png(n) for n in range(99)], "caption": ["A cat"] * 99})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=70)
    samples = list(open_dataset(tmp_path).samples())
    order = [n * 37 % 99 for n in range(99)]
    assert [samples[n].read() for n in order] == [png(n) for n in order]


def test_sidecars_that_lack_their_other_half(tmp_path):
    put(tmp_path / "a.png", png(0))
    put(tmp_path / "a.txt", "caf\xe9, 1girl".encode("cp1252"))
    put(tmp_path / "b.png", png(1))
    put(tmp_path / "c.txt", "alone")
    expected = [(0, "café, 1girl"), "missing caption", "missing image"]
    assert read(tmp_path) == read(tmp_path / "*") == expected


def test_file_names_that_are_not_utf8(tmp_path):
    for suffix, content in (("png", png(0)), ("txt", "A cat")):
        put(tmp_path / "data" / os.fsdecode(b"caf\xe9." + suffix.encode()), content)
    dataset = open_dataset(tmp_path / "data")
    [sample] = dataset.samples()
    assert sample.id.isascii() and dataset.read_image(sample.image) == png(0)
    dataset.write(tmp_path / "out", {sample.id: None})
    assert sorted(os.listdir(tmp_path / "out")) == sorted(os.listdir(tmp_path / "data"))  # noqa: PTH208


def test_a_stray_sidecar_does_not_hide_a_table(tmp_path):
    layouts.csv_table(tmp_path)
    put(tmp_path / "logo.png", png(9))
    put(tmp_path / "logo.txt", "our logo")
    put(tmp_path / "run/audit.json", "{}")
    put(tmp_path / "run/samples.jsonl", jsonl([{"image": "x.png", "caption": "old"}]))
    (tmp_path / "images/loop").symlink_to(tmp_path)
    assert read(tmp_path) == PAIRS


def test_a_delivery_in_several_layouts_is_read_whole(tmp_path):
    layouts.kohya(tmp_path / "a")
    layouts.imagefolder(tmp_path / "b")
    layouts.gzipped_tar_sorted_by_kind(tmp_path / "c")
    put(tmp_path / "more.zip", "PK")
    dataset = open_dataset(tmp_path)
    assert dataset.layout == "imagefolder + WebDataset + sidecar files"
    assert read(tmp_path) == PAIRS * 3
    assert any("Not read: more.zip" in note for note in dataset.notes)


def test_a_folders_zips_and_newer_layouts_give_way_to_what_they_repeat(tmp_path):
    layouts.zip_of_images(tmp_path)
    assert read(tmp_path) == PAIRS
    layouts.captions_by_path(tmp_path)
    layouts.csv_table(tmp_path)
    dataset = open_dataset(tmp_path)
    assert (dataset.layout, read(tmp_path)) == ("csv table", PAIRS)
    assert dataset.notes[0].startswith("Not read: captions.json, photos.zip.")


def test_a_table_in_a_zip_and_a_zip_as_the_image_folder(tmp_path):
    members = [(f"images/{n}.png", png(n)) for n, _ in PAIRS]
    rows = [{"image": f"../images/{n}.png", "text": caption} for n, caption in PAIRS]
    archive = layouts.put_zip(tmp_path / "a.zip", [*members, ("texts/a.jsonl", jsonl(rows))])
    assert read(archive) == PAIRS
    table = put(tmp_path / "b.jsonl", jsonl(rows).replace("../", ""))
    assert read(table, images=str(archive)) == PAIRS


def test_a_zip_without_captions_is_a_tables_images_or_a_lost_shard(tmp_path):
    images = layouts.metadata_beside_a_zip(tmp_path / "a") / "images.zip"
    assert read(tmp_path / "a/*") == PAIRS
    whole = layouts.zip_of_images(tmp_path / "b").rename(tmp_path / "b/part-1.zip")
    with pytest.raises(CapcheckError, match="5 images but no captions"):
        read([whole, images])
    images.rename(tmp_path / "b/part-2.zip")
    dataset = open_dataset(tmp_path / "b")
    assert list(map(outcome, dataset.samples())) == PAIRS
    assert dataset.problems[0].startswith("part-2.zip lacks")


def test_a_cut_zip_and_a_lost_arrow_shard_are_named(tmp_path):
    whole = layouts.zip_of_images(tmp_path / "zips")
    put(tmp_path / "zips/cut.zip", whole.read_bytes()[:-30])
    max(layouts.saved_to_disk(tmp_path / "saved").rglob("*.arrow")).unlink()
    for folder, rows, name in (("zips", 5, "cut.zip"), ("saved", 4, "train/data-00003")):
        dataset = open_dataset(tmp_path / folder)
        assert len(list(dataset.samples())) == rows
        assert [problem[: len(name)] for problem in dataset.problems] == [name]


def test_several_images_in_a_row_of_parquet(tmp_path):
    images = [[layouts.embedded(0), layouts.embedded(1)], [], [layouts.embedded(2)]]
    path = layouts.put_parquet(tmp_path / "a.parquet", {"images": images, "text": list("abc")})
    dataset = open_dataset(path)
    assert read(path) == [(0, "a"), (1, "a"), "missing image", (2, "c")]
    assert dataset.read_image(list(dataset.samples())[1].image) == png(1)
    dataset.write(tmp_path / "out", {"a.parquet:1@2": None})
    assert read(tmp_path / "out") == [(1, "a")]


def test_lists_of_captions_and_of_views(tmp_path):
    put_images(tmp_path)
    rows = [
        {"image": "0.png", "caption": ["one", None, "two"]},
        {"image": ["1.png", "2.png"], "caption": "report"},
        {"image": "3.png", "caption": []},
    ]
    expected = [(0, "one"), "empty caption", (0, "two"), (1, "report"), (2, "report")]
    assert read(put(tmp_path / "a.jsonl", jsonl(rows))) == [*expected, "empty caption"]


def test_coco_never_takes_images_from_a_doubtful_folder(tmp_path):
    path = layouts.coco(tmp_path)
    path = path.rename(path.with_name("captions.json"))
    with pytest.raises(CapcheckError, match=r"train2014, val2014.*--images"):
        read(path)
    assert read(path, images=str(tmp_path / "val2014")) == PAIRS

    elsewhere = put(tmp_path / "other/mine/captions.json", path.read_bytes())
    put_images(tmp_path / "other/theirs")
    with pytest.raises(CapcheckError, match="--images"):
        read(elsewhere)


def test_coco_with_few_of_its_images(tmp_path):
    put(tmp_path / "val/99.png", png(0))
    document = {
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(100)],
        "annotations": [{"image_id": n, "caption": "A cat"} for n in range(101)],
    }
    found = read(put(tmp_path / "captions.json", json.dumps(document)))
    assert found == [*["missing image"] * 99, (0, "A cat"), "missing image"]


def test_karpathy_with_images_option_at_either_level(tmp_path):
    path = put(tmp_path / "far/away/split.json", layouts.karpathy(tmp_path / "coco").read_bytes())
    for number, folder in enumerate(("coco", "coco/val2014")):
        dataset = open_dataset(path, ReadOptions(images=str(tmp_path / folder)))
        assert list(map(outcome, dataset.samples())) == PAIRS
        dataset.write(tmp_path / f"out{number}", {s.id: None for s in dataset.samples()})
        assert read(tmp_path / f"out{number}") == PAIRS


def test_llava_rows_that_are_not_captions_are_unscored(tmp_path):
    put_images(tmp_path)
    rows = [
        {"id": 1, "conversations": conversation("Write a poem.", "Roses")},
        {"id": 1, "image": "0.png", "conversations": conversation("<image> Is it red?", "Yes")},
        {
            "id": 1,
            "image": "1.png",
            "conversations": conversation("Red?", "No", "Describe it.", "A cat"),
        },
        {"id": 1, "image": ["1.png", "2.png"], "conversations": conversation("", "Two cats")},
    ]
    path = put(tmp_path / "chat.json", json.dumps(rows))
    assert read(path) == ["missing image", "not a caption", (1, "A cat"), "several images"]
    assert read(path, caption_column="conversations")[1:3] == [(0, "Yes"), (1, "No")]


@pytest.mark.parametrize("speaker", ["User", "customer"])
def test_a_question_is_seen_whoever_asks_it(speaker, tmp_path):
    put_images(tmp_path)
    rows = [
        {
            "image": "0.png",
            "messages": [{"role": speaker, "content": q}, {"role": "Assistant", "content": a}],
        }
        for q, a in (("Is it red?", "Yes"), ("Describe it.", "A cat"))
    ]
    assert read(put(tmp_path / "a.jsonl", jsonl(rows))) == ["not a caption", (0, "A cat")]


def test_a_list_of_records_under_each_image(tmp_path):
    put_images(tmp_path)
    path = put(tmp_path / "a.json", json.dumps({"0.png": [{"en": "one"}, {"en": "two"}]}))
    with pytest.raises(CapcheckError, match=r"inside them: caption\.en"):
        read(path)
    assert read(path, caption_column="caption.en") == [(0, "one"), (0, "two")]


def test_sidecars_of_invalid_json_are_refused_with_the_cause(tmp_path):
    put(tmp_path / "a.png", png(0))
    put(tmp_path / "a.json", '{"caption": "A cat",}')
    with pytest.raises(CapcheckError, match="invalid JSON"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("<image>", True),
        ("Give a short summary of the photo.\n<image>", True),
        ("Can you describe this picture for me, with its colours?", True),
        ("What do you see happening in this image?", True),
        ("What's in the photo?", True),
        ("What is this?", True),
        ("Narrate the contents of the image with precision.", True),
        ("Write an exhaustive depiction of the given image.", True),
        ("<|image_1|>Put this photo into words.", True),
        ("Count the dogs that are depicted in the image.", False),
        ("What colour is the car shown in detail in the image?", False),
        ("What is the man holding?", False),
        ("Explain why this image is funny.", False),
        ("Describe this region of the image: [0.1, 0.2, 0.5, 0.6]", False),
        ("How many dogs are in the picture?", False),
    ],
)
def test_requests_for_a_caption(prompt, expected):
    assert asks_for_caption(prompt) == expected


@pytest.mark.parametrize(
    ("path", "layout", "rows"),
    [
        ("coco/captions.json", "COCO captions", 10_100),
        ("coco/generated/llava.jsonl", "jsonl table", 397),
        ("xray", "imagefolder", 150),
    ],
)
def test_real_data_opens_without_options(shared, path, layout, rows):
    dataset = open_dataset(shared / path)
    samples = list(dataset.samples())
    assert (dataset.layout, len(samples)) == (layout, rows)
    assert not [sample for sample in samples if sample.problem]
    assert all(dataset.image_file_bytes(sample.image) for sample in samples)
