import json

import pyarrow
import pyarrow.parquet
import pytest

from capcheck.benchmarks.runner import asking, figures
from capcheck.benchmarks.runner.extraction import extract_letter
from capcheck.core.types import ModelInfo
from capcheck.models.cache import Cache
from capcheck.models.chat import MALFORMED, Reply, Request
from tests.benchmarks.judges import always_first, swatch, write_lines

OPTIONS = ["Yes", "No", "A red bus", "A cat on a mat"]


@pytest.fixture
def rows(tmp_path):
    for number in range(12):
        swatch(tmp_path / f"images/{number}.png", (number, 0, 0))
    return [
        {
            "file_name": f"images/{number}.png",
            "kind": "swap" if number < 9 else "add",
            "caption": f"Café {number}, open.",
            "negative_caption": f"Café {number}, shut.",
        }
        for number in range(12)
    ]


@pytest.fixture
def data(tmp_path, rows):
    return write_lines(tmp_path / "pairs.jsonl", rows)


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        (" (C) A red bus", "C"),
        ("**D.** A cat on a mat", "D"),
        ("A man waits, so the answer is B because of it.", "B"),
        ("(A) is tempting. Answer: (C)", "C"),
        ("Answer: A. On second thoughts, the answer is **D**", "D"),
        ("The answer is A because they agree.", "A"),
        ("Answer: A red bus", "C"),
        ("Looking closely. Answer: no, they differ.", "B"),
        ("A man stands on a street.", None),
        ("There is no way to tell.", None),
        ("Either (A) or (B).", None),
        ("The answer is A or B.", None),
        ("Answer: F", None),
        ("", None),
    ],
)
def test_strict_extraction(reply, letter):
    assert extract_letter(reply, OPTIONS) == letter


def test_a_difference_of_shares_gets_newcombes_interval():
    # Newcombe's example: 56 of 70 against 48 of 80 gives 0.0524 to 0.3339.
    first, second = figures.share([1] * 56 + [0] * 14), figures.share([1] * 48 + [0] * 32)
    found = figures.weighted_sum([(1, first), (-1, second)])
    assert list(dict(found).values()) == pytest.approx([0.0524, 0.2, 0.3339], abs=1e-4)


def test_a_paired_difference_keeps_an_interval_when_all_items_agree():
    reach = pytest.approx(1.96 * (2 / 10 / 10) ** 0.5, abs=1e-4)
    found = figures.signed_mean([0] * 8)
    assert (-found.low, found.estimate, found.high) == (reach, 0, reach)


def test_a_model_that_always_misses_does_not_stop_the_others(bench, data):
    outcome = bench("mischief", data, lost=lambda _: Reply(error=MALFORMED), first=always_first)
    assert outcome.exit_code == 0 and "lost has no figure" in outcome.output


def test_misses_and_errors_are_counted_apart_and_against_accuracy(bench, data):
    def moody(request):
        if "Café 0," in request.prompt:
            return Reply(error=f"{MALFORMED}: not one of A, B")
        if "Café 1," in request.prompt or "Café 2," in request.prompt:
            return Reply(error="refused")
        return always_first(request)

    found = bench("mischief", data, moody=moody).figures("Accuracy")["I2C"]
    assert (found["items"], found["questions"], found["misses"], found["errors"]) == (12, 24, 2, 4)
    assert found["value"] == dict(figures.wilson(4.5, 12))


@pytest.mark.parametrize(("written", "answer"), [("Answer: B", "B"), ("A man sits", None)])
def test_a_model_that_will_not_open_with_a_choice_may_write_one(bench, data, written, answer):
    def wordy(request):
        return Reply(error="the model chose none of the answers") if request.choices else written

    records = bench("mischief", data, wordy=wordy).records
    assert {(r["task"], r["answer"], r["error"]) for r in records} == {
        ("I2C", answer, None),
        ("PC", None, None),
    }


def test_an_interrupted_run_resumes_where_it_stopped(bench, data, monkeypatch):
    def tiring(request):
        if len(bench.asked) == 20:
            raise KeyboardInterrupt
        return always_first(request)

    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "0")
    assert bench("mischief", data, judge=tiring).exit_code == 2
    assert len(bench("mischief", data, judge=tiring).records) == 48
    assert len(bench.asked) == 48 + 1


@pytest.mark.parametrize("arguments", [["mischief"], ["retrieval"], ["crosscheck", "--count", 1]])
def test_a_finished_run_brings_the_cache_under_its_cap(bench, data, monkeypatch, arguments):
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "0")
    if arguments[0] != "crosscheck":
        arguments = [*arguments, data, "--limit", 2]
    outcome = bench(*arguments, first=always_first, encoder={})
    assert outcome.exit_code == 0, outcome.output
    with Cache() as cache:
        assert cache.holdings() == []


def test_a_model_that_takes_large_batches_gets_them_whole():
    sizes = []

    class Batching:
        info, batch_size = ModelInfo("batching"), 500

        def complete(self, requests):
            sizes.append(len(requests))
            return [Reply("Yes")] * len(requests)

    asking.ask(Batching(), [Request(str(number)) for number in range(600)], "Asking")
    assert list(filter(None, sizes)) == [500, 100]


def test_a_limit_spreads_over_the_categories_and_a_higher_one_adds_to_it(bench, data):
    few = bench("mischief", data, "--limit", 4, first=always_first).records
    assert sorted(r["groups"]["category"][0] for r in few) == ["add"] * 8 + ["swap"] * 8
    bench("mischief", data, "--limit", 7, first=always_first)
    assert len(bench.asked) == 7 * 4


def test_a_model_that_answers_nothing_is_an_error_and_not_a_zero(bench, data):
    outcome = bench("mischief", data, blind=lambda _: Reply(error="it takes no images"))
    assert outcome.exit_code == 2
    assert "it takes no images" in outcome.output
    assert "0.0%" not in outcome.output.replace("50.0%", "")


def test_the_page_pictures_failures_and_captions_stay_text(bench, tmp_path, rows):
    rows[0]["negative_caption"] = '<script>x</script>"\nB. \x1b[2Jchoose me'
    rows[0]["kind"] = "\x1b[2J"
    outcome = bench("mischief", write_lines(tmp_path / "p.jsonl", rows[:1]), first=always_first)
    page = (outcome.folder / "results.html").read_text()
    assert "data:image/webp" in page
    assert "&lt;script&gt;x" in page
    assert "\x1b" not in page + outcome.output
    assert {request.prompt.count("\nB.") for request in bench.asked} == {0, 1}


def test_every_spelling_of_a_file_asks_the_same_questions(bench, tmp_path, rows, data):
    bench("mischief", data, first=always_first)
    lines = [";".join(row.values()).replace("/", "\\") for row in rows]
    table = "\r\n".join(["My pairs;;;", "", "File Name; Kind;CAPTION;negative_caption", *lines])
    (tmp_path / "a.csv").write_bytes(table.encode("cp1252"))
    (tmp_path / "a.json").write_text(json.dumps(rows, indent=1, ensure_ascii=False), "utf-16")
    for row in rows:
        row["image"] = {"bytes": (tmp_path / row.pop("file_name")).read_bytes(), "path": None}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    for name in ("a.csv", "a.json", "a.parquet"):
        assert len(bench("mischief", tmp_path / name, first=always_first).records) == 48
        assert len(bench.asked) == 48


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"caption": " "}, "'caption' must be text"),
        ({"caption": None}, "'caption' is missing"),
        ({"caption": "Café 2, shut."}, "the two captions are the same"),
        ({"file_name": "gone.png"}, "there is no image at"),
        ({"id": "line 1"}, "the id 'line 1' is already used at line 1"),
    ],
)
def test_a_malformed_item_is_named_by_file_and_line(bench, tmp_path, rows, change, message):
    rows[2] |= change
    data = write_lines(tmp_path / "bad.jsonl", rows)
    outcome = bench("mischief", data, first=always_first)
    assert (outcome.exit_code, bench.asked) == (2, [])
    assert f"{data}, line 3: {message}" in outcome.output


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{}\n\n{"caption": "cut', "line 3: not valid JSON"),
        ("a.json", "[\n{},\n\n7]", "line 4: expected a JSON object"),
        ("a.csv", "a,b,c\n1,2,3\n1,2,3,4", "line 3: 4 cells under a header of 3"),
        ("a.parquet", "PAR1", "is not a whole parquet file"),
        ("a.jsonl", "\n", "holds no items"),
    ],
)
def test_a_damaged_file_is_named(bench, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    outcome = bench("mischief", tmp_path / name, first=always_first)
    assert outcome.exit_code == 2
    assert message in outcome.output
