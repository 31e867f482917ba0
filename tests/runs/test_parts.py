"""Whatever reads a run gives the same in small parts as in one, and never loads a table."""

import json
import shutil
from contextlib import contextmanager
from itertools import count

import polars as pl
import pytest

import capcheck
from capcheck.reports import selection
from capcheck.reports.comparison_page import comparison_page
from capcheck.reports.html import write_report
from capcheck.reports.terminal import print_summary
from capcheck.runs.folder import Run
from capcheck.runs.parts import parts
from capcheck.runs.record import RunRecord
from capcheck.runs.writing import save_run
from tests import world
from tests.made_runs import write_review
from tests.reports.made import CUTS, FITTED, likely, make_run
from tests.test_groups import deliveries, table
from tests.vendors import Say, serving

POLICY = """
max_unchecked_text_share = 0.01
[[waive]]
claim = "bottle"
reason = "known"
[[group]]
column = "vendor"
max_flagged_share = 0.1
max_false_claim_share = 0.01
max_unscored_share = 0.01
max_defect_share = 0.01
"""


@contextmanager
def little_memory():
    def refuse(run):
        raise AssertionError("a whole table was loaded")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("capcheck.runs.folder.SLICE_ROWS", 97)
        patch.setattr("capcheck.runs.spill.HELD_ROWS", 120)
        patch.setattr("capcheck.runs.spill.SPLIT_INTO", 4)
        patch.setattr("capcheck.datasets.disk_map.HELD_ENTRIES", 7)
        patch.setattr(Run, "samples", property(refuse))
        patch.setattr(Run, "claims", property(refuse))
        yield


def both_ways(result):
    whole = result()
    with little_memory():
        return whole, result()


def rounded(model):
    """Sums of probabilities depend on their order, in the last digits."""
    return json.loads(model.model_dump_json(), parse_float=lambda text: round(float(text), 9))


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Of one dataset, of a sample of it, and of a later delivery in another order."""
    folder, rows = tmp_path_factory.mktemp("parts"), list(deliveries())
    pairs = world.falsify([(row["image"], row["caption"]) for row in rows], range(2, 160, 8))
    rivals = [
        row | {"caption": caption, "sku": f"second {row['sku']}"}
        for row, (_, caption) in zip(rows[:50], pairs, strict=False)
    ]
    odd = [{"image": b"broken"}, {"caption": ""}, {"caption": "So lovely. A dog at the beach."}]
    rows += [*rivals, *(rows[2] | own | {"sku": f"odd {n}"} for n, own in enumerate(odd))]
    later = [row | {"caption": caption} for row, (_, caption) in zip(rows, pairs, strict=False)]
    data = table(folder / "data", rows)
    options = {"id_column": "sku", "group_by": "vendor", "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPCHECK_CACHE", str(folder / "cache"))
        patch.setattr("capcheck.models.local_encoder.LocalEncoder", world.ToyEncoder)
        patch.setattr("capcheck.models.local_chat.LocalChat", world.ToyChat)
        run = capcheck.audit(data, folder / "run", **options)
        capcheck.audit(data, folder / "sampled", sample=150, judge=None, **options)
        capcheck.audit(table(folder / "new", later[::-1]), folder / "later", **options)
    drawn = run.record.review_sample
    decisions = [
        ("claim", key, "false" if n % 7 == 0 else "true") for n, key in enumerate(drawn.claims)
    ]
    decisions += [
        ("sample", key, "false" if n % 7 == 0 else "true") for n, key in enumerate(drawn.samples)
    ]
    write_review(folder / "review.json", *decisions, run=run.record.created)
    (folder / "policy.toml").write_text(POLICY)
    assert run.confirmed
    assert min(run.counts.unscored, len(drawn.claims) // 20, len(drawn.samples) // 20) > 0
    return folder


def test_parts_hold_each_row_once_with_all_of_its_claims(audits):
    run = Run(audits / "run")
    with little_memory():
        found = list(parts(Run(run.path)))
    assert len(found) > 5
    assert pl.concat(part.samples for part in found).equals(run.samples)
    assert pl.concat(part.claims for part in found).equals(run.claims)
    assert all(set(part.claims["sample_id"]) <= set(part.samples["id"]) for part in found)


def test_a_misspelt_column_is_not_taken_for_damage(tmp_path):
    run = capcheck.load(save_run(tmp_path, RunRecord(), {}).path)
    for arguments in (["samples", "typo"], ["typo"]):
        with pytest.raises(capcheck.CapcheckError, match=r"no such table or column.*typo"):
            next(run.slices(*arguments))


def test_claims_out_of_order_and_a_damaged_table_are_errors(audits, tmp_path):
    copy = shutil.copytree(audits / "run", tmp_path / "run")
    Run(copy).claims.reverse().write_parquet(copy / "claims.parquet")
    with little_memory(), pytest.raises(capcheck.CapcheckError, match="not in the order"):
        capcheck.gate(copy)
    (copy / "claims.parquet").write_bytes(b"PAR1")
    with little_memory(), pytest.raises(capcheck.CapcheckError, match=r"claims\.parquet is miss"):
        capcheck.gate(copy)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("run", {"baseline": "later"}),
        ("run", {"policy": "policy.toml", "review": "review.json"}),
        ("sampled", {"policy": "policy.toml"}),
    ],
)
def test_the_gate_is_the_same(audits, name, files):
    options = {key: audits / file for key, file in files.items()}
    whole, in_parts = both_ways(lambda: rounded(capcheck.gate(audits / name, **options)))
    assert in_parts == whole


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("run", {"drop": "patterns", "review": "review.json"}),
        ("run", {"repair": True, "best": True}),
        ("run", {"never_drop": True, "lists": True}),
        ("run", {"repair": True, "dry_run": True, "review": "review.json"}),
        ("run", {"rewrite": "openai:toy"}),
        ("sampled", {}),
    ],
)
def test_an_export_is_the_same(audits, name, options, tmp_path, monkeypatch, toy_models):
    monkeypatch.chdir(audits)
    monkeypatch.setattr("capcheck.decisions.export.trade.SAMPLED_ROWS", 60)
    folders = (tmp_path / str(number) for number in count())

    def exported():
        result = capcheck.export(name, out := next(folders), **options)
        files = [path for path in out.rglob("*") if path.is_file() and path.name != "export.json"]
        summary = result.model_dump(exclude={"out", "manifest", "rewriter"})
        return summary, {path.relative_to(out): path.read_bytes() for path in files}

    with serving(monkeypatch) as server:
        server.model = lambda asked: Say("A kitchen.")
        whole, in_parts = both_ways(exported)
    assert in_parts == whole
    assert whole[0]["kept"] > 0 < whole[0]["dropped"]


def test_a_comparison_is_the_same(audits, monkeypatch):
    monkeypatch.setattr("capcheck.decisions.compare.changed_rows.MOST_LISTED", 5)

    def compared():
        runs = [Run(audits / name) for name in ("run", "later", "sampled")]
        comparison = capcheck.compare(*runs, review=audits / "review.json")
        assert max(comparison.changed[0].counts.values()) > 5
        return rounded(comparison), comparison_page(comparison, *runs)

    whole, in_parts = both_ways(compared)
    assert in_parts == whole
    assert whole[0]["ranking"]
    assert whole[0]["judges"]["reviewed"]


def test_the_report_the_summary_and_the_card_are_the_same(audits, monkeypatch, capsys):
    for name in vars(selection):
        if name.endswith("_ROWS"):
            monkeypatch.setattr(selection, name, 150 if name == "MOST_ROWS" else 3)

    def shown():
        print_summary(run := Run(audits / "run"))
        page = write_report(run, policy=audits / "policy.toml", review=audits / "review.json")
        return page.read_text(), capsys.readouterr().out, run._repr_html_()

    whole, in_parts = both_ways(shown)
    assert in_parts == whole


def test_a_claim_is_ranked_among_all_observations_wherever_they_lie(tmp_path):
    rows = [likely(n, "A cat.", {"cat": 0.9}) for n in range(200)]
    for number, (_, (claim,)) in enumerate(rows):
        claim["score"] = number
    tiles = [(f"s{n}:cat", "tiles", "best tile", n // 10) for n in reversed(range(200))]
    made = make_run(tmp_path, rows, images=False, observations=tiles, cuts=CUTS, calibration=FITTED)
    whole, in_parts = both_ways(lambda: write_report(Run(made.path)).read_text())
    assert in_parts == whole
    assert "clearer than 95% of things" in whole
