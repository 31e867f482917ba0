import json
import re

import pyarrow
import pyarrow.parquet
import pytest

from capcheck.benchmarks.iibench.published import extract_as_published
from capcheck.models.chat import Reply
from tests.benchmarks.judges import always_first, read_lines, swatch

NUMBERS = (1, 2, 3, 4, 20, 35)
MODES = ["none", "cot", "domain", "emotion", "rhetoric", "1-shot", "2-shot", "3-shot"]


def entry(folder, split, index, number):
    path = f"images/{split}/{number}.jpg"
    swatch(folder / path, (number, len(split), 0))
    options = [f"{'true' if at == index else 'false'} {at}" for at in range(6)]
    options[1] += " and the longest"
    question = {"id": f"{split}-{number}", "question": f"Why {number}?", "options": options}
    metadata = {
        "image_type": "Meme" if split == "dev" else ["Meme", "Poster"],
        "difficulty": "Easy",
        "domain": "Life" if index < 2 else "Art",
        "emotion": "Neutral",
        "rhetoric": ["Metaphor", "Contrast"][: 1 + index % 2],
        "explanation": "The secret.",
    }
    answer = {"answer": "ABCDEF"[index]} if split == "dev" else {}
    return {"local_path": path, "questions": [question | answer], "meta_data": metadata}


@pytest.fixture
def dev(tmp_path):
    (tmp_path / "data").mkdir()
    for split in ("dev", "test"):
        entries = [entry(tmp_path, split, *pair) for pair in enumerate(NUMBERS)]
        (tmp_path / f"data/{split}.json").write_text(json.dumps(entries, indent=1))
    return tmp_path / "data/dev.json"


def oracle(request):
    letter = re.findall(r"\((.)\) true", request.prompt)[-1]
    return letter if request.choices else f"A picture says so. Answer: {letter}"


def test_an_oracle_is_right_in_all_eight_modes_and_never_sees_the_explanation(bench, dev):
    outcome = bench("iibench", dev, "--mode", "all", oracle=oracle)
    assert outcome.values("Accuracy", model="oracle") == dict.fromkeys(MODES, 1)
    assert [f["items"] for f in outcome.figures("Accuracy").values()] == [6] * 5 + [3] * 3
    assert not any("secret" in request.prompt for request in bench.asked)
    asked = {record["mode"]: record for record in outcome.records if record["item"] == "dev-2"}
    hints = {mode: re.findall("Key words: (.*)", asked[mode]["prompt"]) for mode in MODES}
    assert {mode: hint for mode, hint in hints.items() if hint} == {
        "domain": ["Life"],
        "emotion": ["Neutral"],
        "rhetoric": ["Metaphor, Contrast"],
    }
    assert re.findall(r"Why (\d+)", asked["3-shot"]["prompt"]) == ["1", "20", "35", "2"]
    assert re.findall("Answer: (.)", asked["3-shot"]["prompt"]) == ["A", "E", "F"]
    assert [len(asked[f"{n}-shot"]["image_keys"]) for n in (1, 2, 3)] == [2, 3, 4]


def test_a_fixed_answer_scores_chance_and_the_breakdowns_add_up(bench, dev):
    outcome = bench("iibench", dev, first=always_first)
    figure = outcome.figures("Accuracy", model="first")["none"]
    assert figure["value"]["estimate"] == figure["chance"] == pytest.approx(1 / 6)
    assert outcome.values("Breakdown", model="first") == {
        "domain: Art": 0,
        "domain: Life": 0.5,
        "emotion: Neutral": 0.167,
        "image type: Meme": 0.167,
        "difficulty: Easy": 0.167,
        "rhetoric: Contrast": 0,
        "rhetoric: Metaphor": 0.167,
    }
    assert outcome.values("Breakdown", model="longest option")["rhetoric: Contrast"] == 0.333


@pytest.mark.parametrize(("extraction", "right", "missed"), [("strict", 3, 2), ("published", 4, 0)])
def test_every_rate_divides_by_every_question(bench, dev, extraction, right, missed):
    def vague(request):
        if "Why 3?" in request.prompt:
            return Reply(error="refused")
        return "A man sits." if re.search("Why [12][?]", request.prompt) else oracle(request)

    outcome = bench("iibench", dev, "--mode", "cot", "--extraction", extraction, vague=vague)
    assert outcome.values("Accuracy", model="vague") == {"cot": round(right / 6, 3)}
    assert outcome.values("Unanswered") == {
        "cot: miss rate": round(missed / 6, 3),
        "cot: error rate": 0.167,
    }


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B, B, B but (C)", "C"),
        ("A dog. B is it. B.", "B"),
        ("(B) or (D)", "D"),
        ("A dog sits.", "A"),
        ("it is the second one", "B"),
        ("who knows", None),
        ("", None),
    ],
)
def test_published_extraction(reply, letter):
    assert extract_as_published(reply, ["the first", "the second"]) == letter


def test_the_test_split_gives_a_submission_and_no_score(bench, dev):
    outcome = bench("iibench", dev.with_name("test.json"), "--mode", "2-shot", oracle=oracle)
    (submission,) = outcome.folder.glob("submissions/oracle-*-2-shot.jsonl")
    assert read_lines(submission) == [
        {"id": f"test-{number}", "answer": letter}
        for number, letter in zip(NUMBERS, "ABCDEF", strict=True)
    ]
    assert not outcome.figures("Accuracy")
    assert outcome.records[0]["groups"]["image_type"] == ["Meme", "Poster"]


def test_the_flat_layout_gives_the_same_records(bench, dev, tmp_path):
    nested = bench("iibench", dev, "--mode", "rhetoric", oracle=oracle).records
    rows = []
    for item in json.loads(dev.read_text()):
        row = item["questions"][0] | item["meta_data"]
        row |= {f"option{n}": text for n, text in enumerate(row.pop("options"), 1)}
        image = {"bytes": (tmp_path / item["local_path"]).read_bytes(), "path": "x.jpg"}
        rows.append(row | {"image": image, "rhetoric": str(row["rhetoric"])})
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "flat.parquet")
    flat = bench("iibench", tmp_path / "flat.parquet", "--mode", "rhetoric", oracle=oracle)
    assert (flat.exit_code, flat.records) == (0, nested)


def test_an_encoder_picks_by_score_and_cannot_take_a_hint(bench, dev, tmp_path):
    vectors = {swatch(tmp_path / "images/dev/3.jpg", "red"): [1], "true 2": [1]}
    outcome = bench("iibench", dev, toy=vectors)
    assert [r["item"] for r in outcome.records if r["status"] == "right"] == ["dev-1", "dev-3"]
    outcome = bench("iibench", dev, "--mode", "domain", toy=vectors)
    assert outcome.exit_code == 2
    assert "An encoder cannot read a question" in outcome.output


def test_a_bad_item_or_missing_examples_are_named(bench, dev):
    text = dev.read_text().replace('"answer": "B"', '"answer": "G"')
    dev.write_text(text)
    line = text[: text.index('"images/dev/2.jpg"')].count("\n")
    assert f"{dev}, line {line}: the answer must" in bench("iibench", dev, a=oracle).output
    dev.unlink()
    outcome = bench("iibench", dev.with_name("test.json"), "--mode", "1-shot", a=oracle)
    assert "--dev" in outcome.output


def test_the_longest_option_gets_13_of_35_on_the_published_dev_split(bench, shared):
    outcome = bench("iibench", shared / "ii-bench/data/dev.json", "--mode", "cot", a=lambda _: "A")
    assert outcome.values("Accuracy", model="longest option") == {"cot": round(13 / 35, 3)}
