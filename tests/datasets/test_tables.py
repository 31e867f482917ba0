import gzip
import json
import re
import shlex

import pytest

from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from capcheck.datasets.limits import MAX_CAPTION_CHARACTERS, MAX_NESTING, MAX_ROW_CHARACTERS
from tests.datasets.layouts import (
    CAPTIONS,
    delimited,
    jsonl,
    messages,
    outcome,
    png,
    put,
    put_images,
    read,
    records,
    text_area,
)

PAIRS = list(enumerate(CAPTIONS))


@pytest.fixture
def table(tmp_path):
    put_images(tmp_path)
    return lambda content, name="a.csv": put(tmp_path / name, content)


SAVED = {
    "byte-order mark": lambda rows: delimited(rows).encode("utf-8-sig"),
    "utf-16 tabs": lambda rows: delimited(rows, "\t", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda rows: delimited(rows).encode("utf-16-be"),
    "windows-1252": lambda rows: delimited(rows).encode("cp1252"),
    "old mac": lambda rows: delimited(rows, ending="\r"),
    "semicolons": lambda rows: "sep=;\r\n" + delimited(rows, ";", "\r\n"),
    "backslashes": lambda rows: delimited(rows).replace("images/", ".\\images\\"),
    "header": lambda rows: delimited(rows).replace("file_name,caption", " File Name , CAPTION"),
    "title": lambda rows: "Captions, batch 2\nSource,https://x.org/a\n,,\n" + delimited(rows),
    "blank rows": lambda rows: delimited(rows, ending="\n\n,,\n"),
    "no final newline": lambda rows: delimited(rows).rstrip(),
    "joined files": lambda rows: delimited(rows[:2]) + "\ufeff" + delimited(rows[2:]),
    "trailing delimiters": lambda rows: delimited(rows, ending=",,\n"),
    "gzip under a plain name": lambda rows: gzip.compress(delimited(rows).encode()),
    "jsonl under another name": jsonl,
    "jsonl with remarks": lambda rows: f"{jsonl(rows[:1])}// checked\n{jsonl(rows[1:])}```\n",
    "in a code fence": lambda rows: f"```csv\n{delimited(rows)}```\n",
    "a stray NUL": lambda rows: delimited(rows).replace("001", "0\0"),
    "utf-16 json": lambda rows: json.dumps(rows, ensure_ascii=False).encode("utf-16"),
    "no header": lambda rows: "".join(f"{row['file_name']}\t{row['caption']}\n" for row in rows),
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(way, tmp_path):
    dataset = open_dataset(put(tmp_path / "data/a.csv", SAVED[way](records(tmp_path / "data"))))
    samples = list(dataset.samples())
    assert list(map(outcome, samples)) == PAIRS
    assert [sample.id for sample in samples] == [f"a.csv:{n}" for n in range(1, 6)]
    assert not dataset.problems

    dataset.write(tmp_path / "out", {"a.csv:2": None, "a.csv:5": "Eggs; é,\n\ttwo"})
    assert read(tmp_path / "out") == [PAIRS[1], (4, "Eggs; é,\n\ttwo")]


def test_line_breaks_in_quotes(table):
    assert read(table('image,text\r\n0.png,"one\r\n\r\ntwo"\r\n')) == [(0, "one\n\ntwo")]


def test_a_stray_quote_does_not_swallow_the_rows_after_it(table):
    path = table('image\ttext\n0.png\t"A pizza\n1.png\tA cat\n2.png\tA 12"\n3.png\t"Last\n')
    assert read(path) == [(0, '"A pizza'), (1, "A cat"), (2, 'A 12"'), (3, '"Last')]


@pytest.mark.parametrize("delimiter", "\t,|")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("last", [3, 20])
def test_stray_quotes_among_names_with_spaces(delimiter, order, last, table, tmp_path):
    captions = [f"Caption {n}" for n in range(24)]
    captions[2], captions[last] = '"A pizza', 'A pizza of 12"'
    names = [put(tmp_path / f"my photo {n}.png", png(n)).name for n in range(24)]
    rows = [("image", "text"), *zip(names, captions, strict=True)]
    path = table("".join(delimiter.join(row[::order]) + "\n" for row in rows))
    assert read(path) == list(enumerate(captions))


def test_a_stray_quote_among_names_without_extensions(table):
    path = table('file\ttext\n0\t"A pizza\n1\tA cat\n2\tA 12"\n')
    assert read(path) == [(0, '"A pizza'), (1, "A cat"), (2, 'A 12"')]


def test_a_quoted_cell_whose_second_line_looks_like_a_row(table):
    dataset = open_dataset(table('image,text\n0.png,"A list:\n1.png, a cat"\n2.png,A dog\n'))
    assert list(map(outcome, dataset.samples())) == [(0, "A list:\n1.png, a cat"), (2, "A dog")]
    assert dataset.notes == ["A quoted cell takes in a line that looks like a row: a.csv line 2."]


def test_a_token_file_with_spaces_for_a_tab(table):
    path = table("0.png#0 A cat, asleep\n1.png#0\tA dog\n2.png#1   A bus\n", "tokens.txt")
    assert read(path) == [(0, "A cat, asleep"), (1, "A dog"), (2, "A bus")]


@pytest.mark.parametrize(
    "text",
    [
        '0.png#0\t"A ""big"" cat"\n1.png#0\tA dog\n',
        '0.png#0\tA "big" cat\tyes\n1.png#0\tA dog\tno\n',
        '0.png#0;"A ""big"" cat"\n1.png#0;A dog\n',
    ],
)
def test_a_token_file_that_went_through_a_spreadsheet(table, text):
    assert read(table(text, "tokens.txt")) == [(0, 'A "big" cat'), (1, "A dog")]


def test_a_row_with_too_many_cells_is_not_guessed_at(table):
    assert read(table("image,text\n0.png,A cat, asleep\n1.png,A dog\n")) == [
        "malformed row",
        (1, "A dog"),
    ]


@pytest.mark.parametrize("cell", ['"[""a"", ""b""]"', "\"['a', 'b']\"", "['a' 'b']"])
def test_a_list_in_a_cell(table, cell):
    assert read(table(f"image,text\n0.png,{cell}\n")) == [(0, "a"), (0, "b")]


def test_captions_that_cannot_be_scored(table):
    blanks = [None, float("nan"), "", " \n", "nan", "NaN", "NULL"]
    others = [7, {"en": "A cat"}, "x" * (MAX_CAPTION_CHARACTERS + 1), "A \ud83d cat"]
    rows = [{"image": "0.png", "caption": value} for value in blanks + others]
    expected = ["empty caption"] * 7 + ["caption is not text"] * 2
    expected += ["caption too long", (0, "A \ufffd cat")]
    assert read(table(jsonl(rows), "a.jsonl")) == expected
    assert read(table(json.dumps(rows), "a.json")) == expected


def test_bad_lines_are_rows_with_a_reason(table):
    good = '{"image": "0.png", "caption": "A cat", "x": %s}\n'
    deep = [good % ("[" * n + "]" * n) for n in (MAX_NESTING - 1, MAX_NESTING, 100_000)]
    lines = ['{"image": \n', "[1]\n", "x" * (MAX_ROW_CHARACTERS + 5) + "\n", *deep, good % 1]
    assert read(table("".join(lines), "a.jsonl")) == [
        *["malformed row"] * 2,
        "row too long",
        (0, "A cat"),
        *["row nested too deeply"] * 2,
        (0, "A cat"),
    ]


def test_paths_that_lead_to_no_image(table, tmp_path):
    put(tmp_path / "empty.png", "")
    put(tmp_path / "cafe\u0301.png", (tmp_path / "1.png").read_bytes())
    cases = {
        "gone.png": "missing image",
        "empty.png": "empty image",
        ".": "missing image",
        "a\0.png": "missing image",
        "a.jsonl": "unreadable image",
        "memory://bucket/0.png": "image is a URL",
        None: "missing image",
        "caf\xe9.png": (1, "A cat"),
    }
    rows = [{"image": path, "caption": "A cat"} for path in cases]
    assert read(table(jsonl(rows), "a.jsonl")) == list(cases.values())


def test_paths_start_from_the_table_and_else_from_the_option(tmp_path):
    rows = records(tmp_path / "photos", "")
    path = put(tmp_path / "texts/a.jsonl", jsonl(rows))
    with pytest.raises(CapcheckError) as refusal:
        read(path)
    assert f"path tried was {tmp_path}/texts/0.png" in str(refusal.value)
    assert f"--images {tmp_path}/photos" in str(refusal.value)

    (tmp_path / "photos/3.png").rename(tmp_path / "texts/3.png")
    assert read(path, images=str(tmp_path / "photos")) == PAIRS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("image,caption,text\n0.png,a,b\n", "caption, text. Choose one with --caption-column"),
        ("image,caption,caption\n0.png,a,b\n", r"caption, caption \(2\)"),
        ("image,caption_a,caption_b\n0.png,a,b\n", "caption_a, caption_b"),
        ("image,path,text\n0.png,1.png,a\n", "image, path. Choose one with --image-column"),
        ("image,label\n0.png,cat\n", "image, label. Name the right one with --caption-column"),
        ("id,text\n1,A cat\n", "id, text. Name the right one with --image-column"),
        ("image,text\n0.png,\n1.png,nan\n", r"empty caption \(2\).*--caption-column"),
        ("URL,TEXT\nhttp://x.org/a,A cat\n", "img2dataset"),
        ("A cat\thttp://x.org/a.jpg\nA dog\thttp://x.org/b\n", "img2dataset"),
        ("image,text\n", "no rows"),
        ("", "a.csv is empty"),
        ("just some words\n", "one column"),
        ("PK\x03\x04", "save the sheet as CSV"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ('[{"a":' + "[" * 50_000, "nested"),
    ],
    ids=lambda value: value[:25],
)
def test_refusals_name_the_cause_and_the_fix(table, content, message):
    with pytest.raises(CapcheckError, match=message):
        read(table(content))


def test_columns_that_are_not_really_ambiguous(table):
    path = table("path,file_name,title,caption,text,url\nold/0.png,0.png,T,A cat,A cat,http://x\n")
    assert read(path) == [(0, "A cat")]
    assert "Other candidates for --caption-column: title." in open_dataset(path).notes[0]


def test_named_columns(table):
    rows = [{"a": "0.png", "b": {"new": "A cat"}, "text": ["one", "two"]}]
    path = table(jsonl(rows), "a.jsonl")
    options = ReadOptions(image_column="A", caption_column="b.new", reference_column="text")
    [sample] = open_dataset(path, options).samples()
    assert (outcome(sample), sample.reference) == ((0, "A cat"), "one\ntwo")
    with pytest.raises(CapcheckError, match=r"no column 'c'.*a, b, text.*--reference-column"):
        read(path, reference_column="c")


NESTED = {"a.b": [{"file": "0.png"}], "turns": [{"says": ["one"]}, {"says": ["two", "three"]}]}


@pytest.mark.parametrize(
    ("column", "captions"),
    [
        ("turns.says", ["one", "two", "three"]),
        ("turns[].says", ["one", "two", "three"]),
        ("turns.1.says", ["two", "three"]),
        ("turns[0].says[0]", ["one"]),
        ("turns.-1.says.-1", ["three"]),
    ],
)
def test_column_names_reach_into_lists(table, tmp_path, column, captions):
    options = {"image_column": "a.b.0.file", "caption_column": column}
    dataset = open_dataset(table(jsonl([NESTED]), "a.jsonl"), ReadOptions(**options))
    samples = list(dataset.samples())
    assert list(map(outcome, samples)) == [(0, caption) for caption in captions]
    dataset.write(tmp_path / "out", {samples[-1].id: "New"})
    assert read(tmp_path / "out", **options) == [(0, "New")]


def following_advice(path):
    """Read a file as a user does who takes the option that each refusal offers."""
    options = {}
    for _ in range(4):
        try:
            return read(path, **options)
        except CapcheckError as error:
            text = str(error)
        if offer := re.search(r"add --([a-z-]+) (.+?)\.?$", text):
            option, [value] = offer[1], shlex.split(offer[2])
        else:
            option = re.search(r"--([a-z-]+)\.$", text)[1]
            columns = re.search(r"inside them: (.+?)\. ", text)[1].split(", ")
            value = columns[0 if option == "image-column" else -1]
        options[option.replace("-", "_")] = value
    raise AssertionError(text)


@pytest.mark.parametrize(
    "row",
    [
        {"media": [{"src": "my photos/0.png"}], "labels": [{"en": "A cat"}]},
        {"image": "my photos/0.png", "caption": {"en": "A cat"}},
        {"image": "0.png", "caption": "A cat"},
        {"image": "0", "caption": "A cat"},
        {"image": "/mnt/gone/0.png", "caption": "A cat"},
        {"image": "D:\\gone\\0.png", "caption": "A cat"},
        {"data": {"image": "/data/upload/1/0.png"}, "annotations": [text_area("A cat")]},
        {"images": ["my photos/0.png"], "messages": messages("Which animal?", "A cat")},
    ],
)
def test_advice_works_when_it_is_followed(row, tmp_path):
    put(tmp_path / "data/my photos/0.png", png(0))
    assert following_advice(put(tmp_path / "data/a.json", json.dumps([row]))) == [(0, "A cat")]


def test_markers_are_never_scored(table):
    texts = ["<__dj__image>", "<image> <|__dj__eoc|>", "A <__dj__image> cat", "<image>\nA cat"]
    rows = [{"images": ["0.png"], "text": text} for text in texts]
    rows.append({"images": ["0.png", "1.png"], "text": "<image> A cat <image> A dog"})
    expected = [*["empty caption"] * 2, *[(0, "A cat")] * 2, "several images"]
    assert read(table(jsonl(rows), "a.jsonl")) == expected
    assert read(table("image,text\n0.png,<image> A cat\n")) == [(0, "<image> A cat")]
