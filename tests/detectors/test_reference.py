import json

import pytest

import capcheck
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")


def verdicts(tmp_path, caption, reference):
    pairs = [(world.draw([]), caption, reference)]
    run = capcheck.audit(pairs, tmp_path / "run", detector="reference", judge=None)
    return dict(run.claims.select("concept", "score").rows())


def test_trusted_pairs_are_read_with_their_references(tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(60)[0])
    rows = [json.loads(line) for line in table.read_text().splitlines()]
    table.write_text("\n".join(json.dumps(row | {"gold": row["caption"]}) for row in rows))
    options = {"detector": "reference", "reference_column": "gold", "judge": None}
    run = capcheck.audit(table, tmp_path / "run", trusted=table, **options)
    assert run.record.calibration.source == "trusted"


def test_a_claim_is_scored_against_the_reference_and_not_the_pixels(tmp_path):
    scores = verdicts(tmp_path, "A dog on a couch with a bottle.", "A dog sleeps on a sofa.")
    assert scores["dog"] == 1 and scores["couch"] > 0.9 and scores["bottle"] < 0.1


@pytest.mark.parametrize(
    ("claimed", "trusted", "concept", "score"),
    [
        ("Left effusion.", "Left effusion.", "left pleural effusion", 1),
        ("Left effusion.", "Right effusion.", "left pleural effusion", -1),
        ("Left effusion.", "Right effusion.", "pleural effusion", 1),
        ("Left effusion.", "Bilateral effusions.", "left pleural effusion", 1),
        ("Bilateral effusions.", "Left effusion.", "bilateral pleural effusion", -1),
        ("Left effusion.", "No effusion.", "pleural effusion", -1),
        ("No effusion.", "Right effusion.", "pleural effusion", -1),
        ("No left effusion.", "Bilateral effusions.", "left pleural effusion", -1),
        ("No left effusion.", "Right effusion.", "left pleural effusion", None),
        ("No effusion.", "No effusion.", "pleural effusion", 1),
        ("No effusion.", "Cardiomegaly.", "pleural effusion", 1),
        ("No hepatic mass.", "Mass in the liver.", "mass in the liver", -1),
        ("Axial CT.", "Axial MRI.", "CT scan", -1),
    ],
)
def test_reports_keep_sides_and_denials(tmp_path, claimed, trusted, concept, score):
    assert verdicts(tmp_path, f"FINDINGS: {claimed}", f"FINDINGS: {trusted}")[concept] == score


def test_it_finds_a_planted_pattern_and_leaves_rows_without_a_reference_unscored(tmp_path):
    pairs, _ = world.make_pairs(claim="bottle")
    references = [None, *[caption for _, caption in world.make_pairs()[0]][1:]]
    triples = [(*pair, reference) for pair, reference in zip(pairs, references, strict=True)]
    run = capcheck.audit(triples, tmp_path / "run", detector="reference")
    assert [(pattern.claim, pattern.trigger) for pattern in run.confirmed] == [
        ("bottle", "kitchen")
    ]
    assert run.samples.filter(status="unscored")["reason"].to_list() == ["no reference caption"]


def test_the_command_asks_for_the_column(cli, tmp_path):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(4)[0])
    result = cli("audit", table, "-o", tmp_path / "run", "--detector", "reference")
    assert result.exit_code == 2 and "--reference-column" in result.stderr
