"""From audit through gate to export, on the toy world."""

import io
import json
import re
import tarfile
from pathlib import Path

import pytest

import capcheck
from tests.world import make_pairs, seen_in, write_pairs

pytestmark = pytest.mark.usefixtures("toy_models")


def write_shards(folder, pairs, size=80):
    folder.mkdir()
    for shard in range(0, len(pairs), size):
        with tarfile.open(folder / f"{shard:05}.tar", "w") as tar:
            for key, (image, caption) in enumerate(pairs[shard : shard + size]):
                for suffix, data in (("png", image), ("txt", caption.encode())):
                    member = tarfile.TarInfo(f"{key}.{suffix}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
    return folder


def test_a_planted_set_fails_and_its_repaired_copy_passes(cli, tmp_path):
    pairs, planted = make_pairs(claim="bottle", strength=1)
    data = write_shards(tmp_path / "data", pairs)
    run, copy, fresh = tmp_path / "run", tmp_path / "copy", tmp_path / "fresh"
    assert cli("audit", data, "-o", run, "--gate").exit_code == 1
    assert cli("export", run, "-o", copy, "--repair").exit_code == 0
    assert cli("audit", copy, "-o", fresh, "--gate").exit_code == 0

    true = [
        c.removesuffix(" There is also a bottle.") if n in planted else c
        for n, (_, c) in enumerate(pairs)
    ]
    assert capcheck.load(fresh).samples["caption"].to_list() == true
    assert [(p.claim, p.change) for p in capcheck.compare(run, fresh).patterns] == [
        ("bottle", "gone")
    ]
    assert capcheck.gate(fresh, baseline=run).passed
    assert capcheck.gate(run, baseline=fresh).status == "fail"


def test_a_cut_off_shard_is_inconclusive_and_what_was_read_can_be_exported(cli, tmp_path):
    data = write_shards(tmp_path / "data", make_pairs()[0])
    shard = data / "00080.tar"
    shard.write_bytes(shard.read_bytes()[:100_000])
    result = cli("audit", data, "-o", tmp_path / "run", "--gate")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (3, "Gate inconclusive: complete.")
    copy = capcheck.export(tmp_path / "run", tmp_path / "copy")
    assert 80 < copy.kept < 160
    assert "00080.tar" in copy.notes[0]


@pytest.mark.parametrize(("selection", "status"), [("sample", "pass"), ("limit", "inconclusive")])
def test_part_of_a_clean_set(tmp_path, selection, status):
    data = write_pairs(tmp_path / "data", make_pairs()[0])
    run = capcheck.audit(data, tmp_path / "run", **{selection: 120})
    assert capcheck.gate(run).status == status
    manifest = capcheck.export(run, tmp_path / "copy").manifest.read_text().splitlines()
    actions = [json.loads(line)["action"] for line in manifest]
    assert (actions.count("kept"), actions.count("unaudited")) == (120, 40)


def test_two_judges_with_one_seed_answer_the_same_claims(tmp_path):
    class Credulous:
        def answer(self, questions):
            seen = (seen_in(question.picture.load()) | {"bottle"} for question in questions)
            return [
                capcheck.Answer(float(q.concept in s)) for q, s in zip(questions, seen, strict=True)
            ]

    pairs, _ = make_pairs(claim="bottle", trigger=None)
    a = capcheck.audit(pairs, tmp_path / "a")
    b = capcheck.audit(pairs, tmp_path / "b", judge=Credulous())
    judges = capcheck.compare(a, b).judges
    assert judges.claims >= 20
    assert {entry.concept for entry in judges.disagreements} == {"bottle"}


def test_the_documented_python_pipeline_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs/pipeline.md").read_text()
    write_pairs(tmp_path / "delivery", make_pairs(claim="bottle", strength=1)[0])
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
    assert "bottle gone" in capsys.readouterr().out
