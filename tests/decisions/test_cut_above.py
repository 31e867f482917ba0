"""`export --repair` going by probabilities, and on broken captions."""

import json
import re

import pytest

import capcheck
from capcheck.claims.parsing import parse_caption
from tests import world
from tests.made_runs import save, write_review

CUTS = {"open": 0.1, "supported": 0.2, "repair": 0.4, "unsupported": 0.6}
# Each caption, with the probabilities of the claims that are not plainly true.
ROWS = [
    ("A cat sleeps on a sofa. There is a bottle.", {"bottle": 0.9}),
    ("A dog sleeps on a bed. There is a fork.", {"fork": 0.5}),
    ("A horse is in a field. There is a cow.", {"cow": 0.3}),
    ("There is a lamp.", {"lamp": 0.5}),
    ("There is a clock. There is a boat.", {"clock": 0.5, "boat": 0.7}),
    ("There is a kite.", {"kite": 0.7}),
]
AS_IS = [caption for caption, _ in ROWS]
CAT, DOG, HORSE = (caption.partition(" There")[0] for caption in AS_IS[:3])
LAMP, CLOCK = AS_IS[3], "There is a clock."


def made(folder, cuts=CUTS):
    samples, claims = [], []
    for n, (caption, doubts) in enumerate(ROWS):
        flagged = max(doubts.values()) >= CUTS["unsupported"]
        samples.append(
            {"id": str(n), "image": f"{n}.png", "caption": caption, "style": "prose", "score": 0.5}
            | {"status": "flagged" if flagged else "passed", "reason": "why" if flagged else None}
        )
        for claim in parse_caption(caption).claims:
            p = doubts.get(claim.concept, 0.0)
            verdict = "unsupported" if p >= 0.6 else "unchecked" if p >= 0.2 else "supported"
            claims.append(
                {key: getattr(claim, key) for key in ("start", "end", "concept", "kind")}
                | {"claim_id": claim.concept, "sample_id": str(n), "verdict": verdict}
                | {"p_false": p if cuts else None}
            )
    return save(folder, samples, claims, cuts=cuts)


@pytest.fixture
def exported(cli, tmp_path):
    """Gives the captions that are kept."""

    def export(*options, cuts=CUTS):
        run, out = made(tmp_path / "run", cuts), tmp_path / "out"
        result = cli("export", run.path, "-o", out, "--lists", *options)
        assert result.exit_code == 0, result.output
        return [json.loads(line)["caption"] for line in (out / "keep.jsonl").open()]

    return export


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], AS_IS[1:4]),
        (["--repair"], [CAT, DOG, AS_IS[2], LAMP, CLOCK]),
        (["--cut-above", 0.3], [CAT, DOG, HORSE, LAMP, CLOCK]),
        (["--cut-above", 0.6], [CAT, *AS_IS[1:4], CLOCK]),
        (["--cut-above", 0.8], [CAT, *AS_IS[1:]]),
        (["--cut-above", 1], AS_IS),
    ],
)
def test_a_repair_is_bolder_than_the_flag_but_doubt_costs_no_row(exported, options, expected):
    assert exported(*options) == expected


def test_a_review_overrides_the_probabilities(exported, tmp_path):
    decisions = [("claim", "fork", "true"), ("claim", "cow", "false"), ("sample", "0", "true")]
    review = write_review(tmp_path / "review.json", *decisions, ("claim", "lamp", "false"))
    assert exported("--repair", "--review", review) == [*AS_IS[:2], HORSE, CLOCK]


def test_a_run_without_probabilities_is_repaired_by_its_verdicts(cli, exported, tmp_path):
    assert exported("--repair", cuts=None) == [CAT, *AS_IS[1:4], CLOCK]
    assert "Expected" not in cli("export", tmp_path / "run", "--repair", "--dry-run").output
    refused = cli("export", tmp_path / "run", "--cut-above", 0.4, "--dry-run")
    assert refused.exit_code == 2
    assert "Audit again" in refused.stderr


@pytest.mark.parametrize(
    "options", [[0], [-0.1], [40], ["nan"], ["inf"], ["half"], [0.4, "--drop", "patterns"]]
)
def test_a_bad_cut_is_refused(cli, tmp_path, options):
    run, out = made(tmp_path / "run"), tmp_path / "out"
    result = cli("export", run.path, "-o", out, "--lists", "--cut-above", *options)
    assert result.exit_code == 2
    assert "--cut-above" in result.stderr
    assert not out.exists()


def test_a_dry_run_shows_what_each_cut_trades(cli, tmp_path):
    run = made(tmp_path / "run")
    output = cli("export", run.path, "--cut-above", 0.45, "--dry-run").output
    table = {cells[0]: cells[1:] for cells in map(str.split, re.findall(r" +0\.\d.*%.*", output))}
    assert list(table) == ["0.2", "0.3", "0.4", "0.45", "0.5", "0.6", "0.8"]
    # The probabilities sum to 4.1. Those of the cow, the lamp and the clock stay, and one row goes.
    assert table["0.45"][0] == f"{1.3 / 4.1:.0%}"
    words = [len(" ".join(texts).split()) for texts in ([CAT, DOG, AS_IS[2], LAMP, CLOCK], AS_IS)]
    assert table["0.45"][2:] == [f"{words[0] / words[1]:.0%}", "17%", "<-", "chosen"]
    assert table["0.8"][0] == f"{3.2 / 4.1:.0%}"
    assert int(table["0.2"][1][:-1]) < int(table["0.8"][1][:-1]) < 100
    assert "flagged rows are kept" in cli("export", run.path, "--cut-above", 1, "--dry-run").output


def test_broken_captions_are_mended_and_the_copy_has_no_defect(cli, toy_models, tmp_path):
    sound = "A dog and a cat in the kitchen."
    captions = {
        f'```json\n{{"caption": "{sound}"}}\n```': sound,
        f"Sure! Here is a caption: {sound} There is also a boat.</s>": sound,
        f"{sound} There is also a": sound,
        "I'm sorry, but I can't help with that.": None,
        '"A horse and a boat on the beach."': None,
    }
    pairs = [(world.draw(["kitchen", "dog", "cat"], n), text) for n, text in enumerate(captions)]
    table = world.write_pairs(tmp_path / "data", pairs)
    run = capcheck.audit(table, tmp_path / "run", judge=None)
    assert cli("export", run.path, "-o", tmp_path / "out", "--repair").exit_code == 0
    entries = list(map(json.loads, (tmp_path / "out/.capcheck/manifest.jsonl").open()))
    assert [entry["repaired_caption"] for entry in entries] == list(captions.values())
    assert entries[1]["defects"] == ["special_tokens", "chatter"]
    assert [edit["part"] for edit in entries[1]["edits"]] == ["mend", "mend", "sentence"]
    again = capcheck.audit(tmp_path / "out", tmp_path / "again", judge=None)
    assert again.counts.passed == again.counts.rows == 3


def test_boilerplate_is_dropped_even_if_it_could_be_mended(toy_models, tmp_path):
    pairs, _ = world.make_pairs(30)
    pairs += [(world.draw(["farm"], n), '"Click here to buy now."') for n in range(6)]
    run = capcheck.audit(pairs, tmp_path / "run", judge=None)
    assert "boilerplate" in run.samples["defects"][-1]
    result = capcheck.export(run, repair=True, dry_run=True)
    assert (result.kept, result.dropped) == (30, 6)
