"""The examples in docs/extending.md, run as they are written."""

import re
from pathlib import Path

import capcheck
from tests import world

PAGE = Path(__file__).parents[1] / "docs" / "extending.md"


def test_the_documented_objects_find_a_planted_error(toy_models, tmp_path, monkeypatch):
    pairs, planted = world.make_pairs(claim="bottle")
    world.write_pairs(tmp_path, pairs)
    monkeypatch.chdir(tmp_path)
    scope = {
        "CLASSES": set(world.WORDS),
        "find_objects": lambda image: dict.fromkeys(world.seen_in(image), 0.9),
    }
    judging, detecting = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)

    exec(judging, scope)
    assert [found.summary for found in scope["run"].confirmed] == [
        "Recaption kitchen images: no bottle."
    ]

    exec(detecting, scope)
    statuses = scope["run"].samples["status"]
    assert {index for index, status in enumerate(statuses) if status == "flagged"} == planted


def test_a_judge_of_ones_own_can_be_the_detector(toy_models, tmp_path):
    class Judge:
        def answer(self, questions):
            seen = (one.concept in world.seen_in(one.picture.load()) for one in questions)
            return [capcheck.Answer(float(yes)) for yes in seen]

    pairs, planted = world.make_pairs(60, claim="bottle")
    run = capcheck.audit(pairs, tmp_path / "run", judge=Judge(), detector="judge")
    assert set(run.samples.with_row_index().filter(status="flagged")["index"]) == planted
