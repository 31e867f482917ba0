"""Whole audits, with the toy models."""

import pytest

import capcheck
from tests import world
from tests.datasets import layouts

pytestmark = pytest.mark.usefixtures("toy_models")


def test_every_layout_gives_the_same_statuses_and_scores(tmp_path, monkeypatch):
    pairs, _ = world.make_pairs(5, claim="bottle", strength=1)
    monkeypatch.setattr(layouts, "png", lambda n: pairs[n % 5][0])
    monkeypatch.setattr(layouts, "CAPTIONS", [caption for _, caption in pairs])

    def results(data):
        run = capcheck.audit(data, tmp_path / "run", judge=None, progress=False, thumbnails=False)
        return run.samples.select("caption", "status", "score").rows()

    expected = results(iter(pairs))
    assert {status for _, status, _ in expected} == {"passed", "flagged"}
    for name, (_, make) in layouts.LAYOUTS.items():
        if make is not layouts.dicom_reports:  # Its pictures do not come from `png`.
            assert results(make(tmp_path / name)) == expected, name


def test_a_cut_shard_is_inconclusive(cli, tmp_path):
    pairs, _ = world.make_pairs(20)
    members = [
        m for n, (png, text) in enumerate(pairs) for m in ((f"{n}.png", png), (f"{n}.txt", text))
    ]
    shard = layouts.put_tar(tmp_path / "data/0.tar", members)
    shard.write_bytes(shard.read_bytes()[:60_000])

    assert cli("audit", shard, "-o", tmp_path / "run").exit_code == 0
    verdict = cli("gate", tmp_path / "run")
    assert verdict.exit_code == 3
    assert "0.tar is cut short" in " ".join(verdict.output.split())
