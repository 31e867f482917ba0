"""Users' ids, groups and several caption columns, as the readers give them and copies keep them."""

import datetime
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from tests.datasets.layouts import delimited, jsonl, png, put, put_parquet, put_tar

ROWS = [
    {"key": "007", "vendor": "x", "a": "A dog.", "b": "A cat."},
    {"key": "1e3", "vendor": "NA", "a": "A cow.", "b": ""},
    {"key": "=k#1", "vendor": "", "a": "", "b": 'A "hen", too.'},
]


def named(folder):
    for number in range(len(ROWS)):
        put(folder / f"{number}.png", png(number))
    return [{"image": f"{number}.png", **row} for number, row in enumerate(ROWS)]


def as_csv(folder):
    return put(folder / "t.csv", delimited(named(folder)))


def as_jsonl(folder):
    filled = [{key: value for key, value in row.items() if value} for row in named(folder)]
    return put(folder / "t.jsonl", jsonl(filled))


def as_parquet(folder):
    rows = [
        {"image": {"bytes": png(n), "path": None}} | {k: v or None for k, v in row.items()}
        for n, row in enumerate(ROWS)
    ]
    put_parquet(folder / "t.parquet", pa.Table.from_pylist(rows))
    return folder / "t.parquet"


def members():
    for number, row in enumerate(ROWS):
        yield f"{number}.png", png(number)
        yield f"{number}.a", row["a"]
        yield f"{number}.json", json.dumps({key: row[key] for key in ("key", "vendor", "b")})


def as_tar(folder):
    return put_tar(folder / "t.tar", list(members()))


def as_sidecars(folder):
    for name, content in members():
        put(folder / name, content)
    return folder


def as_dictionaries(folder):
    rows = [{"image": png(number), **row} for number, row in enumerate(ROWS)]
    return [{key: value for key, value in row.items() if value} for row in rows]


FILES = [as_csv, as_jsonl, as_parquet, as_tar, as_sidecars]
BOTH = {"caption_column": ["a", "b"], "id_column": "key"}


def samples(data, **options):
    with open_dataset(data, ReadOptions(**options)) as dataset:
        return list(dataset.samples())


def captions(data, **options):
    return {sample.id: sample.caption for sample in samples(data, **options) if sample.caption}


@pytest.mark.parametrize("make", [*FILES, as_dictionaries])
def test_ids_and_groups_are_the_users_own_text(make, tmp_path):
    found = samples(make(tmp_path), group_by="vendor", **BOTH)
    assert [(sample.id, sample.groups[1]) for sample in found[::2]] == [
        ("007/a", ("vendor", "x")),
        ("1e3/a", ("vendor", "NA")),
        ("=k#1/a", ("vendor", None)),
    ]


@pytest.mark.parametrize("make", [*FILES, as_dictionaries])
def test_each_cell_of_several_columns_is_a_sample(make, tmp_path):
    with open_dataset(make(tmp_path), ReadOptions(**BOTH)) as dataset:
        found = list(dataset.samples())
        assert [sample.read() for sample in found] == [png(place // 2) for place in range(6)]
    assert [(sample.id, sample.caption, sample.groups[0][1]) for sample in found] == [
        (f"{row['key']}/{name}", row[name] or None, name) for row in ROWS for name in "ab"
    ]


@pytest.mark.parametrize("make", FILES)
def test_a_copy_empties_dropped_cells_or_gathers_the_kept_one(make, tmp_path):
    data = make(tmp_path / "data")
    keep = {"007/b": "A grey cat.", "=k#1/b": None}
    with open_dataset(data, ReadOptions(**BOTH)) as dataset:
        dataset.write(tmp_path / "kept", keep)
        dataset.write(tmp_path / "best", keep, gather=True)
    name = data.relative_to(tmp_path / "data")
    assert captions(tmp_path / "kept" / name, caption_column="b", id_column="key") == {
        "007": "A grey cat.",
        "=k#1": ROWS[2]["b"],
    }
    assert "A dog." not in captions(tmp_path / "kept" / name, caption_column="b").values()
    assert captions(tmp_path / "best" / name, **BOTH) == {
        "007/a": "A grey cat.",
        "=k#1/a": ROWS[2]["b"],
    }
    assert not [f for f in (tmp_path / "kept").iterdir() if b"A dog." in f.read_bytes()]


@pytest.mark.parametrize("first", [["A dog.", "A pup."], None, []])
def test_a_column_of_lists_gathers_into_a_list(first, tmp_path):
    rows = [
        {"image": {"bytes": png(0), "path": None}, "a": first, "b": "A cat."},
        {"image": {"bytes": png(1), "path": None}, "a": ["A cow.", "An ox."], "b": "A hen."},
    ]
    put_parquet(tmp_path / "data/t.parquet", pa.Table.from_pylist(rows))
    with open_dataset(tmp_path / "data", ReadOptions(caption_column=("a", "b"))) as dataset:
        keep = dict.fromkeys(["t.parquet:1/b", "t.parquet:2/a#2"])
        dataset.write(tmp_path / "out", keep, gather=True)
    copy = pq.read_table(tmp_path / "out/t.parquet", columns=["a", "b"]).to_pydict()
    assert copy == {"a": [["A cat."], ["An ox."]], "b": ["", ""]}


def test_a_dropped_caption_leaves_its_twin_in_a_tar_too(tmp_path):
    meta = json.dumps({"caption": "A dog.", "recaption": "A cat."})
    shard = put_tar(
        tmp_path / "a/0.tar", [("0.png", png(0)), ("0.txt", "A dog."), ("0.json", meta)]
    )
    with open_dataset(shard, ReadOptions(caption_column=("txt", "json.recaption"))) as dataset:
        dataset.write(tmp_path / "out", {"0.tar:0/json.recaption": None})
    with tarfile.open(tmp_path / "out/0.tar") as tar:
        assert json.load(tar.extractfile("0.json")) == {"caption": "", "recaption": "A cat."}


@pytest.mark.parametrize("choice", [{"limit": 2}, {"sample": 2}])
def test_a_limit_or_a_sample_takes_whole_rows(choice, tmp_path):
    with open_dataset(as_csv(tmp_path), ReadOptions(**BOTH, **choice)) as dataset:
        ids = [sample.id for sample in dataset.samples()]
        assert ids == [sample.id for shard in dataset.shards() for sample in shard.samples()]
    assert len(ids) == 4
    assert ids[1::2] == [key.replace("/a", "/b") for key in ids[::2]]


def test_numbers_dates_and_bytes_read_as_their_user_knows_them(tmp_path):
    table = {
        "image": [row["image"] for row in named(tmp_path)[:2]],
        "caption": ["A dog.", "A cat."],
        "key": [2**60 + 1, 2],
        "batch": [3.0, float("nan")],
        "day": [datetime.date(2024, 5, 6), None],
        "uid": [b"\x00\xff", b"ab"],
        "meta": [{"ok": True}, {"ok": False}],
    }
    put_parquet(tmp_path / "t.parquet", pa.table(table))
    found = samples(
        tmp_path / "t.parquet", id_column="key", group_by=["batch", "day", "uid", "meta.ok"]
    )
    assert [(sample.id, *dict(sample.groups).values()) for sample in found] == [
        (str(2**60 + 1), "3", "2024-05-06", "00ff", "true"),
        ("2", None, None, "ab", "false"),
    ]
    row = {"image": png(0), "caption": "A dog.", "key": np.int64(7)}
    assert [sample.id for sample in samples([row], id_column="key")] == ["7"]


def test_a_row_without_an_id_is_named_by_its_place(tmp_path):
    rows = named(tmp_path)
    rows[0] |= {"a": ["A dog.", "A pup."]}
    rows[1] |= {"key": None}
    table = put(tmp_path / "t.jsonl", jsonl(rows[:2]))
    with open_dataset(table, ReadOptions(caption_column="a", id_column="key")) as dataset:
        assert [sample.id for sample in dataset.samples()] == ["007#1", "007#2", "t.jsonl:2"]
        assert "no value in --id-column, which are named by their place: t.jsonl:2" in str(
            dataset.notes
        )


@pytest.mark.parametrize("options", [{}, {"limit": 1}])
def test_duplicate_ids_are_refused_with_both_rows(options, tmp_path):
    rows = named(tmp_path)
    put(tmp_path / "a.jsonl", jsonl(rows))
    put(tmp_path / "b.jsonl", jsonl(rows[1:2]))
    with pytest.raises(CapcheckError, match=r"a.jsonl:2 and b.jsonl:1 both get the id '1e3'"):
        samples(tmp_path / "*.jsonl", caption_column="a", id_column="key", **options)


@pytest.mark.parametrize("make", FILES)
@pytest.mark.parametrize("option", ["id_column", "group_by"])
def test_an_unknown_column_names_those_that_there_are(make, option, tmp_path):
    with pytest.raises(CapcheckError, match=f"no column 'vender'.*vendor.*{option[:2]}"):
        samples(make(tmp_path), caption_column="a", **{option: "vender"})


def test_pairs_without_columns_are_refused():
    with pytest.raises(CapcheckError, match="Only dictionaries have columns"):
        samples([(png(0), "A dog.")], id_column="key")
    with pytest.raises(CapcheckError, match="not a dictionary"):
        samples([(png(0), "A dog.")], caption_column=["a", "b"])
    with pytest.raises(CapcheckError, match="No item of the data has the caption column 'c'"):
        samples(as_dictionaries(None), caption_column=["a", "c"])


def test_rows_group_by_folder_and_by_shard(tmp_path):
    for name in ("top", "cats/1", "cats/old/2"):
        put(tmp_path / f"a/{name}.png", png(0))
        put(tmp_path / f"a/{name}.txt", "A cat.")
    found = samples(tmp_path / "a", group_by="folder")
    assert {sample.groups[0][1] for sample in found} == {".", "cats", "cats/old"}

    for name in ("x/0.tar", "y/1.tar"):
        put_tar(tmp_path / "b" / name, [("k.png", png(0)), ("k.txt", "A cat.")])
    assert [dict(s.groups) for s in samples(tmp_path / "b", group_by=["shard", "folder"])] == [
        {"shard": "x/0.tar", "folder": "x"},
        {"shard": "y/1.tar", "folder": "y"},
    ]

    row = {"image": "a/top.png", "caption": "A cat.", "shard": "mine"}
    table = put(tmp_path / "t.jsonl", jsonl([row]))
    assert dict(samples(table, group_by=["shard", "folder"])[0].groups) == {
        "shard": "mine",
        "folder": "a",
    }
