import json

import pytest

from capcheck.decisions.compare.comparison import compare
from capcheck.runs.writing import writing_run
from tests.made_runs import interval, make_run, pattern, write_review

ELSEWHERE = range(500, 540)


def changes(tmp_path, a, b, rows=1000, **fields):
    run_a = make_run(tmp_path / "a", patterns=a)
    run_b = make_run(tmp_path / "b", rows, patterns=b, **fields)
    return [entry.change for entry in compare(run_a, run_b.path).patterns]


@pytest.mark.parametrize(
    ("b", "expected"),
    [
        ([], ["gone"]),
        ([pattern(status="dismissed")], ["gone"]),
        ([pattern(status="suspected")], ["same"]),
        ([pattern(rows=range(48))], ["same"]),
        ([pattern(rows=range(90))], ["worse"]),
        ([pattern(rows=range(12))], ["better"]),
        ([pattern(false_rate=interval(0.25, 0.3, 0.45))], ["better"]),
        ([pattern(trigger="room", rows=range(90), false_rate=interval(0.3, 0.4, 0.7))], ["same"]),
        ([pattern(trigger="oven", trigger_terms=["oven", "kitchen"], rows=ELSEWHERE)], ["same"]),
        ([pattern(trigger="oven")], ["same"]),
        ([pattern(trigger=None, rows=range(300, 600))], ["worse"]),
        ([pattern(trigger="beach", rows=ELSEWHERE)], ["new", "gone"]),
        ([pattern("fork")], ["new", "gone"]),
        ([pattern(kind="absence")], ["new", "gone"]),
        ([pattern(), pattern(trigger=None, rows=ELSEWHERE)], ["new", "same"]),
    ],
)
def test_how_a_pattern_changed(tmp_path, b, expected):
    assert changes(tmp_path, [pattern()], b) == expected


def test_it_compares_shares_and_not_counts(tmp_path):
    assert changes(tmp_path, [pattern()], [pattern(rows=range(120))], rows=3000) == ["same"]


def test_patterns_that_merged_are_not_gone(tmp_path):
    a = [pattern(), pattern(trigger="bar", rows=range(40, 80))]
    assert "gone" not in changes(tmp_path, a, [pattern(trigger=None, rows=range(80))])


@pytest.mark.parametrize(
    "blind", [{"rows": 100}, {"smallest_pattern": 500}, {"alignment": {"status": "failed"}}]
)
def test_a_pattern_is_not_gone_from_a_run_that_could_not_find_it(tmp_path, blind):
    assert changes(tmp_path, [pattern()], [], **blind) == ["unknown"]


def answers(said, purpose="sample"):
    probability = {"y": 0.9, "n": 0.2, "?": None}
    return [
        {
            "sample_id": f"s{n}",
            "image_key": f"k{n}",
            "concept": "cat",
            "kind": "object",
            "purpose": purpose,
            "probability": probability[letter],
        }
        for n, letter in enumerate(said)
    ]


def test_two_judges(cli, tmp_path):
    a = make_run(tmp_path / "a", 20, flagged=[5, 6], answers=answers("yyyyyynnnny"))
    b = make_run(tmp_path / "b", 20, answers=answers("yyyynnnnny?"), created="later")
    review = write_review(
        tmp_path / "review.json",
        ("claim", "s4:cat", "right"),
        ("claim", "s5:cat", "wrong"),
        ("claim", "s6:cat", "right"),
        ("sample", "s0", "right"),
    )
    result = cli("compare", a.path, b.path, "--review", review, "--json", tmp_path / "out.json")
    judges = json.loads((tmp_path / "out.json").read_text())["judges"]
    assert (judges["claims"], judges["agreement"]["estimate"]) == (10, 0.7)
    assert judges["kappa"] == pytest.approx(0.4)
    disagreements = {entry["sample_id"]: entry["shown"] for entry in judges["disagreements"]}
    assert disagreements == {"s4": True, "s5": True, "s9": None}
    assert judges["reviewed"] == 4
    assert (judges["accuracy_a"]["estimate"], judges["accuracy_b"]["estimate"]) == (1, 0.5)
    assert "Accuracy of B 50.0%" in " ".join(result.stdout.split())


def test_the_page_shows_patterns_and_disagreements(cli, tmp_path):
    a = make_run(tmp_path / "a", 50, answers=answers("yy"))
    b = make_run(tmp_path / "b", 50, answers=answers("yn"), patterns=[pattern("teapot")])
    assert cli("compare", a.path, b.path, "--html", tmp_path / "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_text()
    assert "teapot" in page
    assert "A cat." in page


def test_the_page_can_do_without_damaged_pictures(cli, tmp_path):
    a, b = make_run(tmp_path / "a", 50), make_run(tmp_path / "b", 50)
    (a.path / "thumbnails.parquet").write_text("damaged")
    arguments = "compare", a.path, b.path, "--html", tmp_path / "page.html"
    assert "--no-images" in cli(*arguments).stderr
    assert cli(*arguments, "--no-images").exit_code == 0


def test_only_random_claims_count_towards_agreement(tmp_path):
    chosen = make_run(tmp_path / "a", 5, answers=answers("yyy", "pattern"))
    drawn = make_run(tmp_path / "b", 5, answers=answers("yyy"))
    other = make_run(tmp_path / "c", 5, answers=answers("yyy"), models={"judge": {"spec": "hf:x"}})
    assert "none of the same random claims" in compare(chosen, other).notes[0]
    assert compare(drawn, other).judges.kappa is None
    assert compare(drawn, drawn).judges is None


def test_the_command(cli, tmp_path):
    a = make_run(tmp_path / "a", patterns=[pattern(rows=range(200))], false_share=None)
    b = make_run(tmp_path / "b", patterns=[pattern("[red]fork\x1b")])
    result = cli("compare", a.path, b.path)
    text = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert r"new [red]fork\x1b kitchen - confirmed: 40 rows (4.0%), 90% false" in text
    assert "gone bottle kitchen" in text
    shares = json.loads(cli("compare", a.path, b.path, "--format", "json").stdout)["shares"]
    assert [share["change"] for share in shares] == ["unknown", "better", "same", "unknown"]


def test_an_unfinished_run_is_refused(cli, tmp_path):
    with writing_run(tmp_path / "b"):
        pass
    result = cli("compare", make_run(tmp_path / "a", 5).path, tmp_path / "b")
    assert result.exit_code == 2
    assert "did not finish" in result.stderr
