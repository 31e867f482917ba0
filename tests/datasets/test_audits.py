"""Whole audits, with the toy models."""

import io
import json

import polars as pl
import pytest
from PIL import Image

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


def test_a_run_counts_turned_images_and_its_export_lists_what_it_leaves(cli, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    for n, (png, caption) in enumerate(world.make_pairs(12)[0]):
        if n in (3, 5):
            png = layouts.encoded(Image.open(io.BytesIO(png)).rotate(90, expand=True), exif=exif)
        layouts.put(tmp_path / f"data/{n}.png", png)
        layouts.put(tmp_path / f"data/{n}.txt", caption)
    layouts.put(tmp_path / "data/dataset.toml", "")
    run = capcheck.audit(tmp_path / "data", tmp_path / "run", judge=None, progress=False)
    notes = " ".join(note.text for note in run.record.notes)
    assert "2 images were turned upright by an EXIF tag, such as 3.png" in notes
    assert "part of no row: dataset.toml" in notes

    assert "Not in the copy: dataset.toml" in cli("export", run.path, "-o", tmp_path / "out").output
    listed = json.loads((tmp_path / "out/.capcheck/left_out.jsonl").read_text())
    assert listed == {"name": "dataset.toml", "reason": "part of no row"}


def test_a_run_that_took_masks_for_rows_and_markers_for_text_still_exports(tmp_path):
    text = "<__dj__image>\n{} <|__dj__eoc|>"
    for n, (png, caption) in enumerate(world.make_pairs(12)[0]):
        for end, content in (
            (".png", png),
            ("-masklabel.png", png),
            (".txt", text.format(caption)),
        ):
            layouts.put(tmp_path / f"data/{n}{end}", content)
    run = capcheck.audit(tmp_path / "data", tmp_path / "run", judge=None, progress=False)
    marked = run.samples.with_columns(caption=pl.format(text, "caption"))
    masks = marked.with_columns(
        id=pl.col("id").str.replace(".png", "-masklabel.png"), status=pl.lit("unscored")
    )
    pl.concat([marked, masks]).write_parquet(run.path / "samples.parquet")

    result = capcheck.export(run.path, tmp_path / "out")
    assert (
        len(list((tmp_path / "out").glob("*.png"))) == 2 * result.kept == 2 * run.counts.passed > 0
    )
