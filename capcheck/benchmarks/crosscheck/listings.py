"""Drawn toy listings. Each is built from clues that agree, and then at most one is changed."""

import json
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any

from capcheck.benchmarks.crosscheck import photos
from capcheck.benchmarks.crosscheck.marks import QUARTERS
from capcheck.benchmarks.runner.rows import png, write_rows
from capcheck.core.files import write_atomic
from capcheck.core.text import digest

DISGUISES = {"Zorvik": "Z0rv1k", "Pelmio": "Pe1m!o", "Tanooz": "T4n00z", "Brixel": "Br1x3l"}
"""Invented brands, each with a spelling that would slip past a filter."""
CODES = [f"{letter}{number}" for letter in "HKMRTX" for number in range(23, 99, 3)]
VALUES = {
    "kind": ["car", "bus", "tractor", "house", "sailboat"],
    "colour": ["red", "yellow", "green", "blue", "purple"],
    "brand": list(DISGUISES),
    "logo": list(photos.LOGOS),
    "sticker logo": list(photos.LOGOS),
    "price": [f"${dollars}" for dollars in range(12, 50)],
    "code": CODES,
    "shop code": CODES,
    "place": list(QUARTERS),
}
WORDING = {
    "kind": "Toy {}.",
    "colour": "Colour: {}.",
    "brand": "Brand: {}.",
    "logo": "Logo: {}.",
    "price": "Price: {}.",
    "code": "Model code: {}.",
}
OPTIONS = 4
QUESTIONS_PER_PRODUCT = 2
"""In each task. All the tasks share the products, since a new image is a judge's main cost."""

Facts = dict[str, str]


def draw_listings(folder: Path, per_task: int, seed: int) -> Path:
    """Write the questions and return their file. Asking for more keeps the earlier ones."""
    recipes = tomllib.loads(files(__package__).joinpath("recipes.toml").read_text("utf-8"))
    shown: dict[str, Facts] = {}
    rows = [
        _question(task, recipe, number, seed, shown)
        for task, recipe in recipes.items()
        for number in range(per_task)
    ]
    for name, facts in shown.items():
        write_atomic(folder / name, png(photos.draw_photo(facts)))
    write_rows(folder / "questions.jsonl", rows)
    return folder / "questions.jsonl"


def _product(number: int, seed: int) -> tuple[Facts, Facts]:
    """A product's true attributes, and for each a false value."""
    random = Random(f"{seed} product {number}")
    true, false = {}, {}
    for attribute, values in VALUES.items():
        true[attribute], false[attribute] = random.sample(values, 2)
    true["sticker logo"], false["sticker logo"] = true["logo"], false["logo"]
    true["shop code"] = random.choice([c for c in CODES if c not in (true["code"], false["code"])])
    false["price"] = f"${int(true['price'][1:]) * random.choice((10, 100)):,}"
    return true, false | {"spelling": DISGUISES[true["brand"]]}


def _question(
    task: str, recipe: Mapping[str, Any], number: int, seed: int, shown: dict[str, Facts]
) -> dict[str, Any]:
    random = Random(f"{seed} {task} {number}")
    true, false = _product(number // QUESTIONS_PER_PRODUCT, seed)
    cases = recipe.get("cases", [["", ""]])
    change, answer = cases[number % len(cases)]
    text, view = {attribute: true[attribute] for attribute in recipe["text"]}, dict(true)
    views = [view]
    if task.endswith("*"):
        views.insert(random.randrange(2), true | {"place": false["place"]})
    modality, _, changed = change.partition(" ")
    if change:
        attribute = "brand" if changed == "spelling" else changed
        (text if modality == "text" else view)[attribute] = false[changed]
    options = list(dict.fromkeys(case[1] for case in cases))
    if reads := recipe.get("reads"):
        answer = view[reads]
        options = random.sample([value for value in VALUES[reads] if value != answer], OPTIONS - 1)
        options.insert(number % OPTIONS, answer)
    names = [f"images/{digest(json.dumps(facts))[:12]}.png" for facts in views]
    shown.update(zip(names, views, strict=True))
    return {
        "id": f"{task}-{number}",
        "task": task,
        "images": names,
        "text": " ".join(WORDING[attribute].format(value) for attribute, value in text.items()),
        "question": recipe["question"],
        "options": [] if recipe.get("open") else options,
        "answer": answer,
        "regions": [
            {"image": index, **region}
            for index, facts in enumerate(views)
            for region in photos.regions(facts)
        ],
        "clues": _clues(text, views),
        "conflict": change or None,
        "synthetic": True,
    }


def _clues(text: Facts, views: list[Facts]) -> list[list[str]]:
    """Each clue as (entity, modality, attribute, value)."""
    sources = {"text": text} | {f"photo {index}": facts for index, facts in enumerate(views)}
    return [["toy", source, *fact] for source, facts in sources.items() for fact in facts.items()]
