import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from tests.datasets import layouts
from tests.datasets.layouts import (
    CAPTIONS,
    LAYOUTS,
    conversation,
    encoded,
    jsonl,
    number_of,
    png,
    put,
    read,
)

EDIT = 'A "new", naïve caption'
KEPT = [(1, CAPTIONS[1]), (2, EDIT), (4, CAPTIONS[4])]


def copy_some(data, out, **options):
    dataset = open_dataset(data, ReadOptions(**options))
    ids = [sample.id for sample in dataset.samples()]
    dataset.write(out, {ids[1]: None, ids[2]: EDIT, ids[4]: None})
    return out


def copy(data, out, keep):
    open_dataset(data).write(out, keep)
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_copy_stands_alone_in_the_same_layout(name, tmp_path):
    layout, make = LAYOUTS[name]
    data = make(tmp_path / "data")
    before = contents(tmp_path)
    out = copy_some(data, tmp_path / "out")

    assert {path: v for path, v in contents(tmp_path).items() if out not in path.parents} == before
    shutil.rmtree(tmp_path / "data")
    assert open_dataset(out).layout == layout
    assert read(out) == KEPT
    assert not any(CAPTIONS[2].encode()[6:] in content for content in contents(out).values())
    assert png(0) not in contents(out).values()


@pytest.mark.parametrize(
    ("make", "image", "caption", "extra"),
    [
        (layouts.imagefolder, "image", "caption", ["001", "002", "004"]),
        (layouts.hugging_face, "photo", "text", ["b", "c", "e"]),
    ],
)
def test_datasets_reads_the_copy(make, image, caption, extra, tmp_path):
    import datasets

    out = copy_some(make(tmp_path / "data"), tmp_path / "out")
    builder = "imagefolder" if make is layouts.imagefolder else "parquet"
    splits = datasets.load_dataset(builder, data_dir=str(out), cache_dir=str(tmp_path / "cache"))
    rows = [row for _, split in sorted(splits.items()) for row in split]
    assert [(number_of(encoded(row[image])), row[caption]) for row in rows] == KEPT
    assert [row["extra"] for row in rows] == extra


def test_webdataset_reads_the_copy(tmp_path):
    from webdataset.tariterators import group_by_keys, tar_file_expander

    out = copy_some(layouts.webdataset_shards(tmp_path / "data"), tmp_path / "out")
    with (out / "00000.tar").open("rb") as first, (out / "00001.tar").open("rb") as second:
        shards = [{"url": file.name, "stream": file} for file in (first, second)]
        rows = list(group_by_keys(tar_file_expander(shards)))
    assert [(number_of(row["png"]), row["txt"].decode()) for row in rows] == KEPT
    assert [json.loads(row["json"]) for row in rows] == [
        {"caption": c, "extra": n} for n, c in KEPT
    ]


def test_dicom_files_are_copied_as_they_are(tmp_path):
    import pydicom

    out = copy_some(layouts.dicom_reports(tmp_path / "data"), tmp_path / "out")
    assert (pydicom.dcmread(out / "study/IM2").pixel_array == layouts.pixels(2)).all()


@pytest.mark.parametrize("make", [layouts.csv_table, layouts.img2dataset_files])
def test_keeping_everything_changes_no_byte(make, tmp_path):
    data = make(tmp_path / "data")
    out = copy(data, tmp_path / "out", {s.id: None for s in open_dataset(data).samples()})
    assert len(contents(out)) > 5
    for path, content in contents(out).items():
        assert content == (tmp_path / "data" / path.relative_to(out)).read_bytes()


def test_images_of_one_name_from_several_places_stay_apart(tmp_path):
    paths = ["images/a.png", "../images/a.png", str(tmp_path / "far/a.png"), "..\\images\\a.png"]
    for number, path in enumerate(paths[:3]):
        put(tmp_path / "data" / path, png(number))
    put(tmp_path / "secret.png", "not an image")
    rows = [{"image": path, "caption": "A cat"} for path in [*paths, "../secret.png"]]
    table = put(tmp_path / "data/a.jsonl", jsonl(rows))

    out = copy(table, tmp_path / "deep/out", {f"a.jsonl:{n}": None for n in range(1, 6)})
    assert read(out) == [*((n, "A cat") for n in (0, 1, 2, 1)), "missing image"]
    assert len(contents(tmp_path / "deep")) == len(contents(out)) == 4


def test_images_from_the_option_and_from_other_columns_are_copied(tmp_path):
    rows = [{**row, "mask": "mask.png"} for row in layouts.records(tmp_path / "photos", "")]
    put(tmp_path / "photos/mask.png", png(9))
    table = put(tmp_path / "texts/a.jsonl", jsonl(rows))
    out = copy_some(table, tmp_path / "out", images=str(tmp_path / "photos"))
    assert read(out) == KEPT
    assert (out / "mask.png").read_bytes() == png(9)


def test_a_parquet_copy_takes_in_images_that_were_paths(tmp_path):
    put(tmp_path / "1.png", png(1))
    images = [{"bytes": png(0), "path": None}, {"bytes": None, "path": str(tmp_path / "1.png")}]
    captions = pa.array(["a", "b"]).dictionary_encode()
    pq.write_table(pa.table({"image": images, "text": captions}), tmp_path / "a.parquet")
    out = copy(tmp_path / "a.parquet", tmp_path / "out", {"a.parquet:2": "c"})
    assert pq.read_table(out / "a.parquet").to_pylist() == [
        {"image": {"bytes": png(1), "path": "1.png"}, "text": "c"}
    ]


def test_lists_lose_only_what_is_dropped(tmp_path):
    layouts.put_images(tmp_path)
    rows = [
        {"image": "0.png", "caption": ["a", "b", "c"]},
        {"image": ["1.png", "2.png", "3.png", "4.png"], "caption": "report"},
    ]
    keep = {"1#1": "A", "1#3": None, "2@1": None, "2@2": "cut", "2@4": None}
    table = put(tmp_path / "a.jsonl", jsonl(rows))
    out = copy(table, tmp_path / "out", {f"a.jsonl:{key}": new for key, new in keep.items()})
    assert list(map(json.loads, (out / "a.jsonl").read_text().splitlines())) == [
        {"image": "0.png", "caption": ["A", "c"]},
        {"image": ["1.png", "4.png"], "caption": "report"},
        {"image": ["2.png"], "caption": "cut"},
    ]


def test_a_coco_copy_keeps_its_other_keys_and_only_used_images(tmp_path):
    out = copy_some(layouts.coco(tmp_path / "data"), tmp_path / "out")
    document = json.loads((out / "captions_val2014.json").read_text())
    assert (document["info"], document["licenses"]) == ({"year": 2014}, [{"id": 1}])
    assert document["images"] == [{"id": n, "file_name": f"{n}.png"} for n in (1, 2, 4)]


def test_karpathy_tokens_and_ids_follow_the_sentences(tmp_path):
    put(tmp_path / "0.png", png(0))
    sentences = [{"raw": raw, "tokens": raw.split()} for raw in ("a dog", "a red cat")]
    image = {"filename": "0.png", "sentids": [7, 8], "sentences": sentences}
    path = put(tmp_path / "k.json", json.dumps({"images": [image]}))
    out = copy(path, tmp_path / "out", {"k.json:1#2": "A cat."})
    assert json.loads((out / "k.json").read_text())["images"] == [
        {**image, "sentids": [8], "sentences": [{"raw": "A cat.", "tokens": ["a", "cat"]}]}
    ]


def test_a_dropped_llava_answer_takes_its_request_along(tmp_path):
    put(tmp_path / "0.png", png(0))
    turns = conversation("<image>\nDescribe it.", "A dog", "Red?", "No", "Describe it.", "A cat")
    path = put(tmp_path / "l.json", json.dumps([{"image": "0.png", "conversations": turns}]))
    [row] = json.loads((copy(path, tmp_path / "out", {"l.json:1#2": None}) / "l.json").read_text())
    assert row["conversations"] == conversation("<image>\nRed?", "No", "Describe it.", "A cat")


def test_images_that_share_a_sidecar_can_part_ways(tmp_path):
    for name, content in {"a.jpg": png(0), "a.png": png(1), "a.txt": "A cat"}.items():
        put(tmp_path / "data" / name, content)
    out = copy(tmp_path / "data", tmp_path / "out", {"a.jpg": None, "a.png": "A dog"})
    assert read(out) == [(0, "A cat"), (1, "A dog")]


def test_a_copy_never_replaces_a_file_or_loses_a_row(tmp_path):
    table = layouts.csv_table(tmp_path / "data")
    before = contents(tmp_path)
    with pytest.raises(CapcheckError, match="already exists"):
        copy_some(table, tmp_path / "data")
    assert contents(tmp_path) == before
    with pytest.raises(CapcheckError, match="not in the dataset, such as gone"):
        copy(table, tmp_path / "out", {"gone": None})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'id,image,text,x\r\n"007", 0.png ,OLD,"a ""b"""\r\n'),
        ("a.csv", 'image;text;x\n"0.png";"OLD";1.10\n'),
        ("a.tsv", 'image\ttext\tx\n.\\0.png\tOLD\t"12 \n'),
        ("a.txt", "0.png#3   OLD\n"),
        (
            "a.jsonl",
            '{"n":0.12345678901234567890, "image":"0.png","text" : "OLD","x":[1e400,"\\u00e9"]}\n',
        ),
        ("a.json", '[\n{\n  "image": "0.png",\n  "text": "OLD",\n  "x": 1.10\n}\n]\n'),
        ("a.json", '{\n"0": {"x": 1E2, "caption": "OLD"}\n}\n'),
        ("a.jsonl", '{"images": ["0.png"], "text": "<__dj__image>\\nOLD <|__dj__eoc|>"}\n'),
        ("0.json", '{ "x": 1.10,\n  "caption": "OLD" }\n'),
    ],
)
def test_a_repair_changes_only_the_caption(name, text, tmp_path):
    put(tmp_path / "data/0.png", png(0))
    put(tmp_path / "data" / name, text.replace("OLD", "A cat and a dog"))
    [sample] = open_dataset(tmp_path / "data").samples()
    out = copy(tmp_path / "data", tmp_path / "out", {sample.id: "A cat"})
    assert (out / name).read_bytes() == text.replace("OLD", "A cat").encode()


def test_columns_that_python_cannot_hold_are_carried_through(tmp_path):
    late = pa.array([2**62] * 5, pa.timestamp("us"))
    table = {
        "image": [layouts.embedded(n) for n in range(5)],
        "meta": pa.StructArray.from_arrays([pa.array(CAPTIONS), late], ["text", "when"]),
        "when": late,
        "name": pa.array(list("abcde"), pa.string_view()),
        "blob": pa.array([b"a", b"b", b"c", b"d", b"e"], pa.binary_view()),
    }
    path = layouts.put_parquet(tmp_path / "data/a.parquet", table)
    out = copy_some(path, tmp_path / "out", caption_column="meta.text")
    assert read(out, caption_column="meta.text") == KEPT
    copied = pq.read_table(out / "a.parquet")
    assert copied.schema == pq.read_schema(path)
    assert copied["when"].equals(pa.chunked_array([late[:3]]))
    assert copied["meta"].combine_chunks().field("when").equals(late[:3])
    assert copied.select(["name", "blob"]).to_pydict() == {
        "name": list("bce"),
        "blob": [b"b", b"c", b"e"],
    }


def test_masks_and_side_files_travel_with_their_images(tmp_path):
    out = copy_some(layouts.onetrainer(tmp_path / "data"), tmp_path / "out")
    ends = (".png", ".txt", "-masklabel.png", ".meta.json")
    assert {path.name for path in out.iterdir()} == {f"{n}{end}" for n in (1, 2, 4) for end in ends}
    assert (out / "2-masklabel.png").read_bytes() == png(52)


@pytest.mark.parametrize("given", ["", "a.jsonl"])
def test_other_files_are_copied_or_listed(given, tmp_path):
    data = tmp_path / "data"
    rows = [
        {**row, "more": {"latents": f"lat/{n}.npy"}} for n, row in enumerate(layouts.records(data))
    ]
    rows[2]["more"]["latents"], rows[4]["more"]["latents"] = "../private.npy", "lat/link.npy"
    for name in (
        "lat/0.npy",
        "lat/1.npy",
        "../private.npy",
        "LICENSE",
        "dataset.toml",
        "images/1.json",
    ):
        put(data / name, name)
    (data / "lat/link.npy").symlink_to(tmp_path / "private.npy")
    put(data / "a.jsonl", jsonl(rows))

    left_out = open_dataset(data / given).write(
        tmp_path / "out", {f"a.jsonl:{n}": None for n in (2, 3, 5)}
    )
    assert {entry.name for entry in left_out} == {
        "dataset.toml",
        "images/1.json",
        "../private.npy",
        "lat/link.npy",
    }
    others = {path.name for path in contents(tmp_path / "out") if path.suffix != ".png"}
    assert others == {"a.jsonl", "1.npy", "LICENSE"}


def test_load_from_disk_reads_the_copy(tmp_path):
    import datasets

    source = layouts.saved_to_disk(tmp_path / "data")
    splits = datasets.load_from_disk(copy_some(source, tmp_path / "out"))
    assert list(splits) == ["train"]
    assert [(number_of(encoded(row["image"])), row["text"]) for row in splits["train"]] == KEPT
    states = [
        json.loads((at / "train/state.json").read_text()) for at in (source, tmp_path / "out")
    ]
    assert states[0]["_fingerprint"] != states[1]["_fingerprint"]


def test_a_dropped_answer_leaves_the_image_part_in_the_conversation(tmp_path):
    put(tmp_path / "0.png", png(0))
    first, second = (layouts.parts(text, image="0.png") for text in ("Describe it.", "Caption it."))
    turns = layouts.messages(first, "A dog", "Caption it.", "A cat")
    path = put(tmp_path / "a.jsonl", jsonl([{"messages": turns}]))
    out = copy(path, tmp_path / "out", {"a.jsonl:1#2": None})
    assert json.loads((out / "a.jsonl").read_text()) == {
        "messages": layouts.messages(second, "A cat")
    }
