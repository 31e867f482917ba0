import errno
import json
import subprocess
import sys
from dataclasses import asdict

import polars as pl
import pytest
from PIL import Image

from capcheck import export
from capcheck.claims.parsing import parse_caption
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.datasets import ReadOptions, open_dataset
from tests.made_runs import pattern, save, write_review

PATTERN = "bottle-kitchen"
# Each is a caption, its false concept, and its score.
ROWS = [
    ("A cat  on a sofa, by a caf\u00e9 window. ", None, 0.5),
    ("A cat sleeps on a sofa, with a bottle nearby.", "bottle", 0.5),
    ("A bottle stands on a table.", None, 0.5),
    ("A bottle lies on a bed.", "bottle", 0.5),
    ("A dog sleeps on a bed. There is a fork.", "fork", 0.5),
    ("A train passes a bridge, with a cow nearby.", "cow", 0.01),
    ("A horse in a field.", None, None),
]


@pytest.fixture
def data(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    lines = []
    for n, (caption, _, _) in enumerate(ROWS):
        Image.new("RGB", (32, 32), (n * 30, 0, 0)).save(folder / f"{n}.png")
        lines.append(json.dumps({"file_name": f"{n}.png", "text": caption, "licence": f"L{n}"}))
    (folder / "metadata.jsonl").write_text("\n".join(lines) + "\n")
    return folder


def audited(data, limit=None, status="confirmed", **fields):
    """A run of `data` with the results that ROWS gives."""
    samples, claims = [], []
    with open_dataset(data, ReadOptions(limit=limit)) as dataset:
        for sample, (caption, false, score) in zip(dataset.samples(), ROWS, strict=False):
            outcome = "unscored" if score is None else "flagged" if false else "passed"
            samples.append(
                {
                    "id": sample.id,
                    "image": sample.image,
                    "image_key": digest(sample.read()),
                    "caption": caption,
                    "style": "prose",
                    "status": outcome,
                    "reason": None if outcome == "passed" else "some cause",
                    "score": score,
                    "patterns": [PATTERN] * ("bottle" in caption),
                }
            )
            claims += [
                {
                    "claim_id": f"{len(samples) - 1}:{claim.concept}",
                    "sample_id": sample.id,
                    **{key: getattr(claim, key) for key in ("start", "end", "concept", "kind")},
                    "verdict": "unsupported" if claim.concept == false else "supported",
                    "patterns": [PATTERN] * (claim.concept == "bottle"),
                }
                for claim in parse_caption(caption).claims
            ]
        source = {
            "data": dataset.data,
            "options": asdict(dataset.options),
            "fingerprints": dataset.fingerprints(),
            "selection": "limit" if limit else "all",
        }
    fields = {"dataset": source, "patterns": [pattern(rows=3, status=status)], **fields}
    return save(data.parent / "run", samples, claims, **fields)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def actions(result):
    return "".join(entry["action"][0] for entry in lines_of(result.manifest))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "kdkdddd"),
        ({"repair": True}, "krkdrdd"),
        ({"drop": "patterns"}, "kdddkkd"),
        ({"patterns": [PATTERN]}, "kdddkkd"),
        ({"drop": "patterns", "repair": True}, "krkdkkd"),
    ],
)
def test_which_rows_are_kept_repaired_and_dropped(data, tmp_path, options, expected):
    result = export(audited(data), tmp_path / "out", **options)
    assert actions(result) == expected
    assert (result.kept, result.repaired, result.dropped) == tuple(map(expected.count, "krd"))
    licences = [row["licence"] for row in lines_of(tmp_path / "out/metadata.jsonl")]
    assert licences == [f"L{n}" for n, action in enumerate(expected) if action != "d"]


def test_the_copy_reads_back_and_the_source_is_untouched(cli, data, tmp_path):
    run, before = audited(data), snapshot(data)
    out = tmp_path / "out"
    out.mkdir()
    assert cli("export", run.path, "-o", out, "--repair").exit_code == 0
    assert snapshot(data) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "out", "run"]
    with open_dataset(out) as copy:
        pairs = [(sample.read(), sample.caption) for sample in copy.samples()]
    captions = {
        0: ROWS[0][0],
        1: "A cat sleeps on a sofa.",
        2: ROWS[2][0],
        4: "A dog sleeps on a bed.",
    }
    assert pairs == [(before[data / f"{n}.png"], caption) for n, caption in captions.items()]
    entry = lines_of(out / ".capcheck/manifest.jsonl")[1]
    edit = {
        "part": "phrase",
        "claim": "bottle",
        "removed": ", with a bottle nearby",
        "inserted": "",
    }
    assert (entry["caption"], entry["patterns"], entry["edits"]) == (ROWS[1][0], [PATTERN], [edit])


def test_a_dry_run_previews_and_writes_nothing(cli, data, tmp_path):
    run = audited(data)
    result = cli("export", run.path, "-o", tmp_path / "out", "--repair", "--dry-run")
    text = " ".join(result.stdout.split())
    assert "2 kept unchanged 2 repaired 3 dropped" in text
    assert "1 no clean cut 1 flagged as a whole 1 unscored" in text
    assert "+ A cat sleeps on a sofa." in text
    assert not (tmp_path / "out").exists()
    assert "--dry-run" in cli("export", run.path).stderr


def test_an_ignored_term_is_never_cut(data, tmp_path):
    run = audited(data, settings={"ignore": ["Nearby"]})
    assert actions(export(run, tmp_path / "out", repair=True)) == "kdkdrdd"


def test_unaudited_rows_are_accounted_for_and_never_kept(data, tmp_path):
    run = audited(data, limit=2)
    assert export(run, dry_run=True).unaudited == 5
    assert actions(export(run, tmp_path / "out")) == "kduuuuu"
    assert len(lines_of(tmp_path / "out/metadata.jsonl")) == 1
    export(run, tmp_path / "lists", lists=True)
    assert len(lines_of(tmp_path / "lists/keep.jsonl")) == 1


def test_pairs_from_python_give_lists(data, tmp_path):
    run = audited(data, dataset={})
    with pytest.raises(CapcheckError, match="--lists"):
        export(run, tmp_path / "out")
    export(run, tmp_path / "out", lists=True, repair=True)
    assert lines_of(tmp_path / "out/keep.jsonl")[1]["caption"] == "A cat sleeps on a sofa."
    assert [row["id"] for row in lines_of(tmp_path / "out/drop.jsonl")] == [
        run.samples["id"][n] for n in (3, 5, 6)
    ]


@pytest.mark.parametrize(
    ("decisions", "options", "expected"),
    [
        ([("pattern", PATTERN, "wrong")], {}, "kkkkddd"),
        ([("claim", "1:bottle", "wrong")], {}, "kkkdddd"),
        ([("claim", "1:bottle", "wrong")], {"drop": "patterns"}, "kkddkkd"),
        ([("claim", "0:window", "wrong")], {"repair": True}, "rrkdrdd"),
        ([("claim", "5:cow", "wrong")], {}, "kdkdddd"),
        ([("sample", 5, "wrong"), ("sample", 6, "wrong")], {}, "kdkddkd"),
        ([("sample", 0, "wrong")], {"repair": True}, "drkdrdd"),
    ],
)
def test_review_decisions_are_honoured(data, tmp_path, decisions, options, expected):
    run = audited(data)
    named = [(t, run.samples["id"][key] if t == "sample" else key, d) for t, key, d in decisions]
    review = write_review(tmp_path / "review.json", *named)
    assert actions(export(run, tmp_path / "out", review=review, **options)) == expected


def test_a_suspected_pattern_goes_only_once_a_reviewer_confirms_it(data, tmp_path):
    run = audited(data, status="suspected")
    assert "1 kept rows are in suspected patterns" in export(run, dry_run=True).notes[0]
    review = write_review(tmp_path / "review.json", ("pattern", PATTERN, "right"))
    assert actions(export(run, tmp_path / "out", review=review)) == "kdddddd"


@pytest.mark.parametrize(
    "change",
    [
        lambda data: (data / "0.png").write_bytes((data / "1.png").read_bytes()),
        lambda data: (data / "2.png").unlink(),
        lambda data: (table := data / "metadata.jsonl").write_text(
            table.read_text().replace("cat", "rat")
        ),
        lambda data: data.rename(data.with_name("moved")),
    ],
)
@pytest.mark.parametrize("mode", [[], ["--lists"]])
def test_a_changed_source_is_refused(cli, data, tmp_path, change, mode):
    run = audited(data)
    change(data)
    result = cli("export", run.path, "-o", tmp_path / "out", *mode)
    assert result.exit_code == 2
    assert "was audited" in result.stderr
    assert not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize(
    ("out", "message"),
    [("data/clean", "inside the source"), ("link/clean", "inside the source"), ("run", "exists")],
)
def test_a_bad_destination_is_refused(data, tmp_path, out, message):
    run = audited(data)
    (tmp_path / "link").symlink_to(data)
    before = snapshot(tmp_path)
    with pytest.raises(CapcheckError, match=message):
        export(run, tmp_path / out)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        ({"alignment": {"status": "failed"}}, {"lists": True}, "no row can be called clean"),
        ({"complete": False}, {}, "did not finish"),
        ({}, {"patterns": ["typo"]}, PATTERN),
        ({}, {"drop": "all"}, "'flagged' or 'patterns'"),
    ],
)
def test_what_cannot_be_exported(data, tmp_path, fields, options, message):
    with pytest.raises(CapcheckError, match=message):
        export(audited(data, **fields), tmp_path / "out", **options)


def test_a_copy_may_not_join_the_glob_that_was_audited(data, tmp_path):
    run = audited(data, dataset={"data": [f"{tmp_path}/**/*.jsonl"]})
    with pytest.raises(CapcheckError, match="inside the source"):
        export(run, tmp_path / "out")


def test_a_url_is_not_taken_for_a_folder(cli, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "local folder" in cli("export", audited(data).path, "-o", "memory://clean").stderr


def test_a_full_disk_leaves_nothing(data, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run = audited(data)
    monkeypatch.setattr("capcheck.decisions.export.clean_copy._move_files", full)
    with pytest.raises(CapcheckError, match="No space left"):
        export(run, tmp_path / "out")
    assert not list(tmp_path.glob("*out*"))


def test_a_killed_export_leaves_no_copy_and_a_rerun_completes(data, tmp_path):
    run, out = audited(data), tmp_path / "out"
    script = (
        "import os, sys; from importlib import import_module;"
        "module = import_module('capcheck.decisions.export.clean_copy');"
        "module._move_files = lambda *_: os._exit(9);"
        "import_module('capcheck').export(*sys.argv[1:], drop='patterns')"
    )
    assert subprocess.run([sys.executable, "-c", script, run.path, out]).returncode == 9
    assert not out.exists()
    assert export(run, out).kept == len(list(out.glob("*.png"))) == 2
    assert list(tmp_path.glob("*out*")) == [out]


def test_a_run_whose_rows_are_in_another_order_is_still_checked(data, tmp_path):
    run = audited(data)
    rows = run.samples.reverse()
    rows.write_parquet(run.path / "samples.parquet")
    assert export(run.path, tmp_path / "out").kept == 2
    lost = rows.filter(status="passed").head(1).with_columns(id=pl.lit("lost"))
    pl.concat([lost, rows]).write_parquet(run.path / "samples.parquet")
    with pytest.raises(CapcheckError, match="row lost is gone"):
        export(run.path, tmp_path / "lists", lists=True)
    rows.slice(1).write_parquet(run.path / "samples.parquet")
    with pytest.raises(CapcheckError, match=r"row metadata\.jsonl:7 is new"):
        export(run.path, tmp_path / "lists", lists=True)
