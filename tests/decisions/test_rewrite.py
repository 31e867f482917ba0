"""`export --rewrite`, through the real SDK and a loopback server."""

import json
import re
import subprocess
import sys

import pytest

import capcheck
from tests import world
from tests.vendors import Say, serving

SHOWN = ["dog", "cat", "lamp", "beach"]
# No cut can take the boat and leave the cat.
CAPTION = "A dog and a lamp are on the beach. A boat carries a cat."
CUT, GOOD = "A dog and a lamp are on the beach.", "A dog, a cat and a lamp are on the beach."


@pytest.fixture
def server(monkeypatch, toy_models):
    with serving(monkeypatch) as server:
        server.model = lambda asked: Say(GOOD)
        yield server


def audited(tmp_path, *captions, **options):
    pairs = [(world.draw(SHOWN, n), caption) for n, caption in enumerate(captions)]
    table = world.write_pairs(tmp_path / "data", pairs)
    return capcheck.audit(table, tmp_path / "run", judge=None, thumbnails=False, **options)


def entries(out):
    return list(map(json.loads, (out / ".capcheck/manifest.jsonl").open()))


def test_a_rewrite_is_used_only_where_it_beats_the_cut(cli, server, tmp_path):
    replies = [
        (Say(GOOD), "used"),
        (Say(f'Sure! Here is the caption: "{GOOD}"'), "used"),
        (Say(CAPTION), "it keeps a false claim: boat"),
        (Say("A dog, a cat and a lamp, with no boats."), "it keeps a false claim: boat"),
        (Say(CUT), "it keeps no more true claims than the cut"),
        (Say(f"{GOOD} A horse."), "it does not pass: unsupported claim: horse"),
        (Say(f"{GOOD} It is a very calm and lovely day."), "it is longer than the caption"),
        (Say("I'm sorry, I cannot help with that."), "it holds no caption"),
        (Say("A dog, a", ending="cut off"), "the reply was cut off"),
    ]
    # Spaces tell the captions apart.
    run = audited(tmp_path, *(CAPTION.replace(". ", "." + " " * n) for n in range(1, 10)), GOOD)
    server.model = lambda asked: replies[len(re.search(r"beach\.( +)", asked.prompt)[1]) - 1][0]
    result = cli("export", run.path, "-o", tmp_path / "out", "--rewrite", "openai:toy")
    assert result.exit_code == 0, result.output
    assert "2 used" in result.output
    *flagged, passed = entries(tmp_path / "out")
    for entry, (_, outcome) in zip(flagged, replies, strict=True):
        assert entry["rewrite"].startswith(outcome)
        assert entry["cut_caption"] == CUT
    assert [entry["rewritten_caption"] for entry in flagged[1:3]] == [GOOD, CAPTION]
    assert (passed["action"], passed["rewrite"]) == ("kept", None)
    copied = [json.loads(line)["caption"] for line in (tmp_path / "out/pairs.jsonl").open()]
    assert copied == [GOOD] * 2 + [CUT] * 7 + [GOOD]
    assert not any(asked.jpegs for asked in server.asked)


def test_a_rewrite_saves_a_row_and_leaves_markers_triggers_and_tags_alone(server, tmp_path):
    captions = [
        "A boat carries a dog, a cat and a lamp that is on the beach.",
        f"<image>\nohwx, {CAPTION}</s>",
        CAPTION.replace("A dog", "Zorp the dog"),
        "dog, cat, boat, lamp",
    ]
    run = audited(tmp_path, *captions, ignore="Zorp")
    capcheck.export(run, tmp_path / "out", rewrite="openai:toy")
    saved, marked, named, tags = entries(tmp_path / "out")
    assert (saved["cut_caption"], saved["repaired_caption"]) == (None, GOOD)
    assert marked["repaired_caption"] == f"<image>\nohwx, {GOOD}"
    assert named["rewrite"] == "it lost a trigger word"
    assert (tags["rewrite"], tags["repaired_caption"]) == (None, "dog, cat, lamp")
    prompts = "".join(asked.prompt for asked in server.asked)
    assert f'Caption: "{CAPTION}"\n\nFalse claims: "boat"\n' in prompts


def test_it_stops_at_the_budget_and_resumes_from_the_cache(cli, server, tmp_path):
    run = audited(tmp_path, *(CAPTION + " " * n for n in range(3)))
    command = ["export", run.path, "--rewrite", "openai:toy", "--price", "1,1", "-o"]
    assert "send 3 captions" in cli(*command, tmp_path / "out", "--dry-run").output
    assert "--max-cost" in cli(*command, tmp_path / "out", "--max-cost", 1e-9).stderr
    assert not server.asked
    stopped = cli(*command, tmp_path / "out", "--max-requests", 2)
    assert (stopped.exit_code, len(server.asked)) == (2, 2)
    assert not (tmp_path / "out").exists()
    assert "at a cost of" in cli(*command, tmp_path / "out").output
    assert "3 used" in cli(*command, tmp_path / "again").output
    assert len(server.asked) == 3


def test_what_cannot_be_rewritten(toy_models, tmp_path):
    with pytest.raises(capcheck.CapcheckError, match="not a kind of model"):
        capcheck.export(audited(tmp_path, CAPTION), tmp_path / "out", rewrite="gpt")
    run = capcheck.audit([(world.draw(SHOWN), CAPTION)], judge=None)
    with pytest.raises(capcheck.CapcheckError, match="no images to check"):
        capcheck.export(run, tmp_path / "out", rewrite="hf:toy", lists=True)


def test_export_imports_no_auditor():
    script = "import sys, capcheck; capcheck.export; sys.exit('capcheck.auditor' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
