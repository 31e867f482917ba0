"""`capcheck.Checker`, and the examples in docs/python.md."""

import gc
import io
import json
import pickle
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields
from html.parser import HTMLParser
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import capcheck
from capcheck.models.cache import Cache
from capcheck.profiles.fusion import Fusion
from capcheck.profiles.profile import default_profile, write_profile
from capcheck.runs.result import CheckedClaim
from tests import world

PAGE = Path(__file__).parents[2] / "docs" / "python.md"
FIRST, MAPPING, LOADING, _ = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
BEACH = world.draw(["dog", "beach"])
TRUE, FALSE = "A dog on the beach.", "A dog on the beach. There is also a bottle."
ODD_CAPTIONS = [
    f'{{"caption": "{FALSE}"}}',
    "I'm sorry, I cannot describe this image.",
    "A horse and a cat in the kitchen.",
    "Ein Hund l\u00e4uft \u00fcber den nassen Strand und schaut auf das Meer hinaus.",
    "dog, beach, bottle, masterpiece",
    "",
]
PAIRS, PLANTED = world.make_pairs(16, claim="bottle", trigger=None, strength=0.4)


@pytest.fixture
def checker(toy_models):
    return capcheck.Checker()


class Regional(world.ToyEncoder):
    def _encode_images(self, pictures):
        for index, whole in super()._encode_images(pictures):
            yield index, np.repeat(whole, 5, axis=0) if isinstance(whole, np.ndarray) else whole


@pytest.fixture
def fitted(toy_models, monkeypatch, tmp_path):
    """A profile in which the toy encoder's regions, its tiles and a caption's company all count."""
    monkeypatch.setattr("capcheck.models.local_encoder.LocalEncoder", Regional)
    nothing = [0] * (len(world.WORDS) + world.FREE_WIDTH)
    steps = {
        "encoder": {"bias": 1.5, "weights": {"whole": -1, "lateness": 0.3}},
        "tiles": {"bias": 0.3, "weights": {"log odds": 1, "best tile": -0.1}},
        "caption": {"bias": 0.5, "weights": {"log odds": 1, "company": 0.2}},
    }
    photos = {"whole": nothing, "region": nothing}
    fusion = Fusion(photos=photos, steps=steps, misfit=0.5, mentions=1)
    write_profile(tmp_path / "toy.json", default_profile().model_copy(update={"fusion": fusion}))
    return tmp_path / "toy.json"


def audited(pairs, folder, **options):
    """What an audit and its export say of each pair, in the form of `asdict(result)`."""
    run = capcheck.audit(pairs, folder / "run", thumbnails=False, **options)
    capcheck.export(run, folder / "out", repair=True, lists=True)
    kept = {
        row["id"]: row["caption"] for row in map(json.loads, (folder / "out/keep.jsonl").open())
    }
    names = [one.name for one in fields(CheckedClaim)]
    return [
        {name: row[name] for name in ("caption", "status", "reason", "score", "p_false", "defects")}
        | {"claims": run.claims.filter(sample_id=row["id"]).select(names).to_dicts()}
        | {"repaired": kept.get(row["id"])}
        for row in run.samples.iter_rows(named=True)
    ]


def test_results_equal_an_audits_tiles_included(fitted, tmp_path):
    odd = [(world.draw(["dog", "beach"], n), text) for n, text in enumerate(ODD_CAPTIONS)]
    pairs = [*PAIRS, *odd, (b"no image", TRUE), (None, TRUE)]
    expected = audited(pairs, tmp_path, judge=None, profile=fitted)
    assert {row["status"] for row in expected} == {"passed", "flagged", "unscored"}
    checker = capcheck.Checker(profile=fitted)
    assert list(map(asdict, checker.check_many(pairs))) == expected
    assert [asdict(checker.check(*pair)) for pair in pairs] == expected

    quick = capcheck.Checker(profile=fitted, second_looks=False)
    assert quick.check(*PAIRS[min(PLANTED)]).p_false != expected[min(PLANTED)]["p_false"]
    world.calls.clear()
    quick.check(world.draw(["dog", "beach"], 100), FALSE)
    assert world.calls["images"] == 1
    checker.check(world.draw(["dog", "beach"], 101), FALSE)
    assert world.calls["images"] == 1 + 5


def test_a_result_does_not_depend_on_other_captions_of_its_image(fitted):
    checker = capcheck.Checker(profile=fitted)
    assert next(checker.check_many([(BEACH, TRUE), (BEACH, FALSE)])) == checker.check(BEACH, TRUE)


def test_a_judge_gives_what_it_gives_in_an_audit(toy_models, tmp_path):
    toy_models(encoder_blind=["lamp"])
    pairs = [(world.draw(["dog", "lamp", "farm"]), "A dog and a lamp on the farm."), (BEACH, FALSE)]
    assert capcheck.Checker().check(*pairs[0]).status == "flagged"
    assert world.calls["replies"] == 0
    results = list(capcheck.Checker(judge="hf:strong").check_many(pairs))
    assert [result.status for result in results] == ["passed", "flagged"]
    expected = audited(pairs, tmp_path, judge="hf:strong", row_budget="all")
    assert list(map(asdict, results)) == expected


def test_any_image_that_an_audit_takes_will_do(checker, tmp_path):
    (tmp_path / "dog.png").write_bytes(BEACH)
    image = Image.open(io.BytesIO(BEACH))
    images = [tmp_path / "dog.png", str(tmp_path / "dog.png"), image, np.asarray(image)]
    rows = [*((one, FALSE) for one in images), {"image": {"bytes": BEACH}, "text": FALSE}]
    assert list(checker.check_many(rows)) == [checker.check(BEACH, FALSE)] * 5
    assert capcheck.Checker(images=tmp_path).check("dog.png", TRUE).repaired == TRUE
    bad = [(tmp_path / "gone.png", TRUE), (3, TRUE), (BEACH, None), (BEACH, 3)]
    results = [checker.check(*pair) for pair in bad]
    assert {(one.status, one.p_false, one.repaired) for one in results} == {
        ("unscored", None, None)
    }
    assert [one.reason.partition(":")[0] for one in results] == [
        "missing image", "unreadable image", "empty caption", "caption is not text"
    ]  # fmt: skip


def test_a_report_is_not_passed_on_thresholds_for_photos(checker):
    report = "FINDINGS: No pleural effusion or pneumothorax. IMPRESSION: Mild cardiomegaly."
    results = list(checker.check_many([(BEACH, report), (BEACH, TRUE)]))
    assert [(one.status, one.repaired) for one in results] == [("unscored", None), ("passed", TRUE)]


def test_a_stream_is_read_lazily_and_the_cache_stays_under_its_cap(toy_models, monkeypatch):
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "100KB")
    numbers = count()
    stream = capcheck.Checker().check_many(((BEACH, TRUE) for _ in numbers), batch_size=4)
    assert len(list(islice(stream, 5))) == 5
    assert next(numbers) == 8
    with Cache() as cache:
        assert 0 < cache.size() <= 100_000


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: capcheck.Checker(cut_above=2), "probability"),
        (lambda: capcheck.Checker(keep_tags=-1), "whole number"),
        (lambda: capcheck.Checker(judge="nonsense"), "not a kind of model"),
        (lambda: capcheck.Checker(encoder="hf:other"), "`trusted`"),
        (lambda: capcheck.Checker().check_many("pairs.jsonl"), "capcheck.audit"),
        (lambda: capcheck.Checker().check_many(PAIRS, batch_size=0), "1 or more"),
        (
            lambda: list(capcheck.Checker().check_many([*PAIRS[:3], BEACH], 2)),
            "Item 3 .* not a pair",
        ),
        (lambda: pickle.dumps(capcheck.Checker(hosted=capcheck.Hosted(max_cost=1))), "budget"),
    ],
)
def test_a_bad_set_up_names_its_fix(toy_models, use, message):
    with pytest.raises(capcheck.CapcheckError, match=message):
        use()


def test_another_encoder_is_calibrated_on_trusted_pairs(toy_models, tmp_path):
    trusted = world.write_pairs(tmp_path, world.make_pairs(60)[0])
    checker = capcheck.Checker(encoder="hf:other", trusted=trusted)
    assert [checker.check(BEACH, text).status for text in (TRUE, FALSE)] == ["passed", "flagged"]


def test_threads_share_a_checker_and_a_pickle_holds_only_its_settings(checker):
    cold = pickle.dumps(checker)
    expected = list(checker.check_many(PAIRS))
    assert pickle.dumps(checker) == cold
    assert pickle.loads(pickle.dumps(expected)) == expected
    copy = pickle.loads(cold)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: copy.check(*pair), PAIRS)) == expected


@pytest.fixture
def example(toy_models, tmp_path, monkeypatch):
    """The names that the page's first example leaves."""
    monkeypatch.chdir(tmp_path)
    Path("dog.png").write_bytes(BEACH)
    exec(FIRST, scope := {"pairs": [*PAIRS, (b"no image", TRUE)]})
    return scope


def test_the_first_example(example):
    assert (example["result"].status, example["result"].repaired) == ("flagged", TRUE)
    changed = {n for n, text in enumerate(example["captions"]) if text != PAIRS[n][1]}
    assert changed == PLANTED


def test_the_datasets_example(example):
    datasets = pytest.importorskip("datasets")
    images, captions = zip(*PAIRS, (BEACH, "N/A"), strict=True)
    table = datasets.Dataset.from_dict({"image": images, "caption": captions})
    example["dataset"] = table.cast_column("image", datasets.Image())
    exec(MAPPING, example)
    assert list(example["clean"]["clean"]) == example["captions"]


def test_the_loader_example_with_workers_forked_from_a_warm_checker(example, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "from capcheck.models import local_encoder\n"
        "from tests.world import ToyEncoder\n"
        "local_encoder.LocalEncoder = ToyEncoder\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    exec(LOADING.replace("num_workers", "timeout=120, num_workers"), example)
    loader = example.pop("loader")
    assert [caption for batch in loader for _, caption in batch] == example["captions"]


class Shown(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_a_notebook_shows_users_text_as_text(checker, tmp_path):
    caption = 'A dog on the beach by a sign "<img src=x onerror=f()> $1$\u202e". There is a bottle.'
    result = checker.check(BEACH, caption)
    run = capcheck.audit([(BEACH, caption)], tmp_path / "<i>", judge=None)
    for shown in map(Shown, (result, run, checker.check(None, None))):
        assert shown.tags <= {"div", "p", "b", "mark", "table", "tr", "th", "td"}
    for shown in map(Shown, (result, run)):
        assert caption.replace("\u202e", "\\u202e") in "".join(shown.texts)
    assert "<mark>bottle</mark>" in result._repr_html_()
    assert "1 rows: 0 passed, 1 flagged, 0 unscored" in Shown(run).texts


def test_nothing_is_left_behind_without_a_folder(checker, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    checker.check(BEACH, FALSE)
    run = capcheck.audit([(BEACH, FALSE)], judge=None)
    gc.collect()
    assert list(tmp_path.iterdir()) == [run.path]
    assert run.report.exists()
    del run
    gc.collect()
    with pytest.raises(capcheck.CapcheckError, match="too few"):
        capcheck.audit([(BEACH, FALSE)], judge=None, encoder="hf:other")
    assert not list(tmp_path.iterdir())
