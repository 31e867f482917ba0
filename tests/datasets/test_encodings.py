import json

import pytest

import capcheck
from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from tests import world
from tests.datasets.layouts import outcome, png, put, put_tar, read

TEXTS = {
    "shift_jis": "ソファの上で猫が寝ています。",
    "gbk": "一只猫正在沙发上睡觉。",
    "cp1251": "Кошка спит на диване.",
    "cp1252": "The giraffe\u2019s neck is low.",
    "utf-16": "A café, 猫",
    "utf-8-sig": "A café, 猫",
}


def saved(folder, kind, text, encoding):
    put(folder / "a.png", png(0))
    if kind == "tar":
        return put_tar(folder / "a.tar", [("a.png", png(0)), ("a.txt", text.encode(encoding))])
    row = json.dumps({"image": "a.png", "text": text}, ensure_ascii=False)
    content = {
        "txt": text,
        "tsv": f"image\ttext\na.png\t{text}\n",
        "jsonl": row,
        "json": f"[{row}]",
    }
    path = put(folder / f"a.{kind}", content[kind].encode(encoding))
    return folder if kind == "txt" else path


every_kind = pytest.mark.parametrize("kind", ["txt", "tar", "tsv", "jsonl", "json"])


@every_kind
@pytest.mark.parametrize("encoding", TEXTS)
def test_text_is_read_rightly_and_a_guess_names_its_file(kind, encoding, tmp_path):
    dataset = open_dataset(saved(tmp_path, kind, TEXTS[encoding], encoding))
    assert list(map(outcome, dataset.samples())) == [(0, TEXTS[encoding])]
    named = [note for note in dataset.notes if "Not UTF-8" in note and f"a.{kind}" in note]
    assert len(named) == (not encoding.startswith("utf"))


@every_kind
def test_a_named_encoding_is_used_and_the_copy_is_utf8(kind, tmp_path):
    text = "Żółty kot śpi"
    data = saved(tmp_path / "data", kind, text, "cp1250")
    dataset = open_dataset(data, ReadOptions(encoding="cp1250"))
    [sample] = dataset.samples()
    assert sample.caption == text and "UTF-8" not in str(dataset.notes)
    dataset.write(tmp_path / "out", {sample.id: None})
    assert read(tmp_path / "out" / data.relative_to(tmp_path / "data"), encoding="utf-8") == [
        (0, text)
    ]
    with pytest.raises(CapcheckError, match=r" a\..*not utf-8.*--encoding"):
        read(data, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_a_first_accent_far_down(encoding, tmp_path):
    put(tmp_path / "a.png", png(0))
    text = "image,text\n" + "a.png,A cat on a sofa\n" * 15_000 + "a.png,A café\n"
    *_, last = open_dataset(put(tmp_path / "a.csv", text.encode(encoding))).samples()
    assert last.caption == "A café"


def test_a_damaged_byte_far_down_costs_one_row(tmp_path):
    put(tmp_path / "a.png", png(0))
    rows = "a.png,一只猫\n".encode() * 400
    table = put(tmp_path / "a.csv", b"image,text\n" + rows + b"a.png,\xe4\xb8\n" + rows)
    outcomes = [sample.caption or sample.problem[:11] for sample in open_dataset(table).samples()]
    assert outcomes == ["一只猫"] * 400 + ["undecodable"] + ["一只猫"] * 400


@pytest.mark.parametrize("text", ["a", "a\x1b[31m b", "GIF89a é", "A €3 cat", "~{<:Ky~} +AGE-"])
def test_utf8_is_never_taken_for_anything_else(text, tmp_path):
    assert read(saved(tmp_path, "txt", text, "utf-8")) == [(0, text)]


@pytest.mark.parametrize("kind", ["txt", "tsv", "json"])
def test_a_garbled_byte_order_mark_is_removed(kind, tmp_path):
    data = saved(tmp_path, kind, "A cat", "utf-8")
    path = tmp_path / f"a.{kind}"
    put(path, "\xef\xbb\xbf" + path.read_text())
    assert read(data) == [(0, "A cat")]


def test_the_option_reaches_the_audit_and_its_export(toy_models, cli, tmp_path):
    lines = ["image,text"]
    for n, (image, caption) in enumerate(world.make_pairs(12)[0]):
        put(tmp_path / f"data/{n}.png", image)
        lines.append(f'{n}.png,"{caption}"')
    table = put(tmp_path / "data/a.csv", "\n".join(lines).encode("cp037"))
    run = capcheck.audit(table, tmp_path / "run", encoding="cp037", judge=None, progress=False)
    assert capcheck.export(run, tmp_path / "out").kept == run.counts.passed > 0

    result = cli("audit", table, "--dry-run", "--encoding", "klingon")
    assert result.exit_code == 2 and "--encoding klingon" in result.stderr
