"""Groups, several caption columns and the best caption, through whole audits of the toy world."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import capcheck
from capcheck.runs import ranking as rankings
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")
PAGE = Path(__file__).parents[1] / "docs" / "groups.md"
QUICK = {"judge": None, "progress": False, "thumbnails": False}


def table(folder, rows):
    """Each row's `image` is a PNG."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    lines = []
    for number, row in enumerate(rows):
        (folder / f"images/{number}.png").write_bytes(row["image"])
        lines.append(json.dumps(row | {"image": f"images/{number}.png"}) + "\n")
    (folder / "data.jsonl").write_text("".join(lines))
    return folder / "data.jsonl"


def deliveries(count=160):
    """The vendor "south" claims a bottle in every kitchen, and refuses once."""
    clean, _ = world.make_pairs(count)
    bad, _ = world.make_pairs(count, claim="bottle", strength=1)
    for number in range(count):
        south = number % 8 in (0, 1)
        image, caption = (bad if south else clean)[number]
        caption = "I'm sorry, but I can't help with that." if number == 1 else caption
        vendor = "south" if south else "north"
        yield {"image": image, "caption": caption, "sku": f"{number:04}", "vendor": vendor}


def captioners(count=48):
    """`old` is wrong on even rows and `new` on every sixth. `terse` is right and says little."""
    for number, (image, caption) in enumerate(world.make_pairs(count)[0]):
        shown = world.shown_by(image)
        absent = next(thing for thing in world.THINGS[number % 5 :] if thing not in shown)
        wrong = f"{caption} There is also a {absent}."
        yield {
            "image": image,
            "sku": f"{number:04}",
            "old": wrong if number % 2 == 0 else caption,
            "new": wrong if number % 6 == 1 else caption,
            "terse": f"A {min(shown & set(world.THINGS))}.",
        }


def test_a_bad_vendor_shows_in_every_output(cli, tmp_path):
    data, out = table(tmp_path / "data", deliveries()), tmp_path / "run"
    printed = cli("audit", data, "-o", out, "--id-column", "sku", "--group-by", "vendor").output
    run = capcheck.load(out)

    south, north = json.loads((out / "audit.json").read_text())["groups"]
    assert (south["column"], south["value"], south["rows"], south["flagged"]) == (
        "vendor",
        "south",
        40,
        21,
    )
    assert (north["value"], north["rows"], north["flagged"]) == ("north", 120, 0)
    shares = [group["false_claim_share"]["estimate"] for group in (north, south)]
    assert shares[0] < run.false_claim_share.estimate < shares[1]
    pattern = run.confirmed[0]
    assert (south["defects"], south["patterns"]) == ({"refusal": 1}, {pattern.id: 20})
    assert [(home.column, home.value) for home in pattern.belongs_to] == [("vendor", "south")]
    assert re.search(r"south +40 +52% +0 .*bottle.*belongs here\), refusal \(1\)", printed)
    for text in (printed, run.report.read_text()):
        assert "It belongs to vendor south." in text
        assert "By vendor, the worst first" in text

    assert run.samples["id"].to_list() == [f"{number:04}" for number in range(160)]
    assert set(run.claims["sample_id"]) <= set(run.samples["id"])
    result = capcheck.export(run, tmp_path / "out")
    entries = [json.loads(line) for line in result.manifest.read_text().splitlines()]
    kept = [
        json.loads(line)["sku"] for line in (tmp_path / "out/data.jsonl").read_text().splitlines()
    ]
    assert kept == [entry["id"] for entry in entries if entry["action"] == "kept"]
    assert len(kept) == 139


def test_many_values_stay_off_the_page_and_a_shared_pattern_has_no_home():
    pairs, _ = world.make_pairs(160, claim="bottle", strength=1)
    rows = [
        {
            "image": image,
            "caption": text,
            "user": f"<i>{n}\n",
            "all": "x",
            "half": n % 8 < 4,
            "most": n > 8,
        }
        for n, (image, text) in enumerate(pairs)
    ]
    run = capcheck.audit(rows, group_by=["user", "all", "half", "most"], **QUICK)

    assert len(run.groups) == 160 + 1 + 2 + 2
    (whole,) = (group for group in run.groups if group.column == "all")
    assert dict(whole.false_claim_share) == pytest.approx(dict(run.false_claim_share), abs=2e-3)
    assert run.patterns[0].claim == "bottle"
    assert run.patterns[0].belongs_to == []
    page = run.report.read_text()
    assert page.count("<bdi>&lt;i&gt;") == 25
    assert "And 135 more values, with 135 rows of which 15 are flagged" in page


def test_columns_are_ranked_and_saying_little_does_not_win(cli, tmp_path):
    data = table(tmp_path / "data", captioners())
    two = capcheck.audit(data, caption_column=["old", "new"], **QUICK).ranking
    assert ([one.name for one in two.standings], two.winner) == (["new", "old"], "new")
    assert two.differences[0].paired
    assert two.differences[0].false_claim_share.low > 0

    columns = [word for name in ("old", "terse", "new") for word in ("--caption-column", name)]
    printed = cli("audit", data, "-o", tmp_path / "run", "--judge", "none", *columns).output
    three = capcheck.load(tmp_path / "run").ranking
    assert ([one.name for one in three.standings], three.winner) == (["terse", "new", "old"], None)
    assert "gives less true detail than new, old" in printed
    assert "None wins" in (tmp_path / "run/report.html").read_text()


def entrant(false_by_image, claims=10):
    captions = pl.DataFrame({"image_key": list(map(str, false_by_image))})
    captions = captions.with_columns(sample_id="image_key")
    rows = [
        (str(image), f"thing {number}", "object", float(number < false))
        for image, false in false_by_image.items()
        for number in range(claims)
    ]
    schema = dict.fromkeys(["image_key", "concept", "kind"], pl.String) | {"p_false": pl.Float64}
    return rankings.Entrant(captions, pl.DataFrame(rows, schema, orient="row"))


def rank(entrants):
    return rankings.rank(list(entrants), [entrants])


def test_a_column_that_covers_only_easy_images_gains_nothing_by_it():
    hardness = {image: 0 if image < 25 else 6 for image in range(200)}
    ranking = rank(
        {
            "silent": entrant(hardness, claims=0),
            "sparse": entrant(dict.fromkeys(range(25), 2)),
            "poor": entrant({image: false + 3 for image, false in hardness.items()}),
            "good": entrant(hardness),
        }
    )
    assert [one.name for one in ranking.standings] == ["good", "sparse", "poor", "silent"]
    assert ranking.standings[1].false_claim_share < ranking.standings[0].false_claim_share
    assert ranking.winner == "good"


def test_the_paired_interval_covers_the_true_difference_and_is_narrower_than_an_unpaired_one():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(60):
        hardness = rng.uniform(0.05, 0.75, 60)
        a, b = (dict(enumerate(rng.binomial(10, hardness + extra))) for extra in (0, 0.2))
        share = rank({"a": entrant(a), "b": entrant(b)}).differences[0].false_claim_share
        covered += share.low <= 0.2 <= share.high
    assert 53 <= covered <= 60
    elsewhere = {image + 100: false for image, false in b.items()}
    unpaired = rank({"a": entrant(a), "b": entrant(elsewhere)}).differences[0]
    assert not unpaired.paired
    assert unpaired.false_claim_share.high - unpaired.false_claim_share.low > 1.2 * (
        share.high - share.low
    )


def test_best_keeps_the_true_caption_that_says_the_most(tmp_path):
    rows = list(captioners(24))
    rows[2]["new"] = None
    data = table(tmp_path / "data", rows)
    run = capcheck.audit(data, caption_column=["old", "terse", "new"], id_column="sku", **QUICK)
    result = capcheck.export(run, tmp_path / "out", best=True)

    copy = [json.loads(line) for line in (tmp_path / "out/data.jsonl").read_text().splitlines()]
    expected = [caption for _, caption in world.make_pairs(24)[0]]
    expected[2] = rows[2]["terse"]
    assert [row["old"] for row in copy] == expected
    assert not any(row["new"] or row["terse"] for row in copy)
    entries = {e["id"]: e for e in map(json.loads, result.manifest.read_text().splitlines())}
    assert (result.kept, len(entries)) == (24, 72)
    assert entries["0000/terse"]["reason"] == "not the image's best: that is 0000/new"

    capcheck.export(run, tmp_path / "repaired", best=True, repair=True)
    third = json.loads((tmp_path / "repaired/data.jsonl").read_text().splitlines()[2])
    assert third["old"] == world.make_pairs(24)[0][2][1]


def test_best_needs_a_first_column_that_can_hold_a_caption():
    rows = [row | {"blank": None} for row in captioners(6)]
    run = capcheck.audit(rows, caption_column=["blank", "new"], **QUICK)
    assert [one.name for one in run.ranking.standings] == ["new", "blank"]
    assert [group.value for group in run.groups] == ["new", "blank"]
    with pytest.raises(capcheck.CapcheckError, match="'blank' holds no caption"):
        capcheck.export(run, best=True, dry_run=True)


def test_best_also_chooses_among_rows_of_one_image():
    rows = [(row["image"], row[name]) for row in captioners(12) for name in ("terse", "old")]
    result = capcheck.export(capcheck.audit(rows, **QUICK), best=True, dry_run=True)
    assert result.kept == 12
    assert result.dropped_by_reason == {"flagged": 6, "not the image's best": 6}


def test_the_guides_examples_run(cli, tmp_path, monkeypatch):
    for name, rows in (("deliveries", deliveries(32)), ("recaptioned", captioners())):
        lines = table(tmp_path / name, rows).read_text().replace('"images/', f'"{name}/images/')
        (tmp_path / f"{name}.jsonl").write_text(lines)
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if language == "toml":
            Path("policy.toml").write_text(code)
            verdict = capcheck.gate("run", "policy.toml")
        if language == "python":
            exec(code, names)
        for line in code.splitlines() if language == "sh" else ():
            result = cli(*shlex.split(line)[1:])
            assert result.exit_code == 0, result.output
    assert (names["worst"], names["winner"]) == ("south", "new")
    assert [one.name for one in names["ranking"].standings] == ["cleaned", "new", "old"]
    assert [r.status for r in verdict.rules if r.name == "group_flagged_share"] == ["pass", "fail"]
    assert len((tmp_path / "best/recaptioned.jsonl").read_text().splitlines()) == 48
