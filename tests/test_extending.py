"""The examples in docs/extending.md, run as they are written."""

import re
from pathlib import Path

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
