import json

from PIL import Image, ImageChops

from capcheck.benchmarks import demo_data
from capcheck.benchmarks.drawing import SCENES, THINGS, Figure, draw_scene


def test_the_only_false_statement_is_the_planted_one(tmp_path, monkeypatch):
    drawn = []

    def note(scene, figures, seed):
        drawn.append((scene, {figure.thing for figure in figures}))
        return Image.new("RGB", (8, 8))

    monkeypatch.setattr(demo_data, "draw_scene", note)
    planted = demo_data.make_demo(tmp_path)
    rows = [json.loads(line) for line in planted.table.read_text().splitlines()]

    false, decoys = [], 0
    for row, (scene, things) in zip(rows, drawn, strict=True):
        assert (tmp_path / row["image"]).is_file()
        rest = row["caption"]
        for thing in things:
            rest = rest.replace(thing, "")
        false += [(scene, thing) for thing in THINGS if f" {thing}" in rest]
        decoys += planted.claim in things and planted.claim in row["caption"]
    assert false == [(planted.trigger, planted.claim)] * planted.rows
    assert (len(rows), planted.rows, decoys) == (130, 29, 16)


def test_a_thing_changes_only_its_own_part_of_a_scene():
    scenes = {scene: draw_scene(scene, [], seed=1) for scene in SCENES}
    for thing, scene in zip(THINGS, list(SCENES) * len(THINGS), strict=False):
        image = draw_scene(scene, [Figure(thing, 250, 250, 200)], seed=1)
        left, top, right, bottom = ImageChops.difference(image, scenes[scene]).getbbox()
        assert min(left, top) > 130
        assert max(right, bottom) < 375


def test_the_demo_reports_what_its_models_found_and_not_what_it_planted(cli, toy_models, tmp_path):
    result = cli("demo", "-o", tmp_path / "run")  # the toy models cannot see these drawings
    assert result.exit_code == 0 and (tmp_path / "run/report.html").is_file()
    assert "claim 'airplane', trigger 'beach', 29 rows\nFound:    nothing" in result.stdout
