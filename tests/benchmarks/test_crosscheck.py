import re
from dataclasses import replace

import pytest
from PIL import ImageColor

from capcheck.benchmarks.crosscheck.listings import draw_listings
from capcheck.benchmarks.crosscheck.marks import MARK
from capcheck.benchmarks.crosscheck.questions import TASKS
from capcheck.core.text import digest
from capcheck.models.chat import Reply
from tests.benchmarks.judges import always_first, read_lines, swatch, write_lines

RULES = {
    "BC": {"brand"},
    "PI": {"kind", "code"},
    "BI": {"brand", "logo"},
    "SPU": {"kind", "colour"},
    "StylePrice": {"price"},
}
DETAILS = {
    "kind": "The type of toy",
    "colour": "The colour",
    "price": "The price",
    "brand": "The brand",
    "code": "The model code",
}


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return draw_listings(tmp_path_factory.mktemp("listings"), 4, seed=0)


def solve(row):
    """Work the answer out from the clues alone."""
    sources = {}
    for _, source, attribute, value in row["clues"]:
        sources.setdefault(source, {})[attribute] = value
    text, *views = sources.values()
    assert all(value in row["text"] for value in text.values())
    clashes = {name for name, value in text.items() for view in views if view[name] != value}
    assert len(clashes) <= 1
    task, view = row["task"], views[0]
    if task == "BR*":
        (brand,) = {view["brand"] for view in views} - {text["brand"]}
        return brand
    if task in ("PMP", "BR", "PMPOcr"):
        return view[{"PMP": "place", "BR": "brand", "PMPOcr": "code"}[task]]
    if task in ("SKU", "BrandCate"):
        return DETAILS[clashes.pop()] if clashes else "None of them"
    if task == "LogoDiff":
        return "Yes" if view["logo"] == view["sticker logo"] else "No"
    if task == "ProdCont*":
        return "Yes" if view["kind"] == views[1]["kind"] else "No"
    return "No" if clashes & RULES[task.rstrip("*")] else "Yes"


def grade(request):
    _, reference, given = re.findall('"(.*?)"', request.prompt)
    return "Yes" if reference in given else "No"


def expert_in(tasks, drawn):
    """Right on these tasks, and wrong on the others."""
    rows = read_lines(drawn)
    keys = {file.name: digest(file.read_bytes()) for file in drawn.parent.glob("images/*")}

    def answer(request):
        if not request.pictures:
            return grade(request)
        row = next(
            row
            for row in rows
            if [keys[name[7:]] for name in row["images"]] == [p.key for p in request.pictures]
            and f'"{row["text"]}"\n{row["question"]}' in request.prompt
        )
        right = row["task"] in tasks
        if not row["options"]:
            return f"It says {solve(row)}." if right else "Nothing."
        options = re.findall(r"^([A-D])\. (.*)", request.prompt, re.MULTILINE)
        return next(letter for letter, text in options if (text == solve(row)) == right)

    return answer


def test_an_oracle_is_always_right_and_a_fixed_answer_scores_chance(bench, drawn):
    outcome = bench("crosscheck", drawn, oracle=expert_in(TASKS, drawn), first=always_first)
    assert outcome.values("By task", model="oracle") == dict.fromkeys(TASKS, 1)
    assert outcome.values("Accuracy", model="oracle") == {"plain": 1}
    for figure in outcome.figures("By task", model="first").values():
        assert figure["value"]["estimate"] == figure["chance"]
    assert outcome.results["synthetic"]
    assert "graded the open answers" in outcome.output


def test_levels_capabilities_and_drops_are_means_of_tasks(bench, drawn):
    known = ["PMP", "BR", "LogoDiff", "StylePrice", "SKU", "BC*"]
    outcome = bench("crosscheck", drawn, "--limit", 20, some=expert_in(known, drawn))
    assert outcome.values("Accuracy") == {"plain": 6 / 15}
    assert list(outcome.values("By level").values()) == [0.667, 0.25, 0.2]
    capabilities = outcome.values("By capability")
    assert [capabilities[name] for name in sorted(capabilities)] == [
        0.333, 0.167, 0.4, 0.25, 1, 0.143, 0.2,
    ]  # fmt: skip
    drops = outcome.values("Drop from atomic to composed")
    assert drops["All"] == round(4 / 6 - 2 / 9, 3)
    assert drops["A1 visual grounding"] == 1 - 2 / 8
    assert drops["A4 multi-frame reasoning"] == -0.333
    assert "A7 rule-based logic" not in drops


def test_a_task_that_a_model_cannot_do_leaves_the_mean(bench, drawn):
    oracle = expert_in(TASKS, drawn)

    def single(request):
        return Reply(error="one image at most") if len(request.pictures) > 1 else oracle(request)

    outcome = bench("crosscheck", drawn, single=single)
    assert outcome.values("Accuracy") == {"plain": 1}
    assert outcome.values("By task")["BC*"] is None
    assert "one image at most" in outcome.output


@pytest.fixture
def row(tmp_path):
    swatch(tmp_path / "a.png", "white")
    return {
        "task": "BR",
        "images": ["a.png"],
        "question": "Which brand?",
        "options": ["Zorvik", "Pelmio"],
        "answer": "Pelmio",
        "regions": [
            {"box": [0, 0, 0.5, 0.5], "names": ["logo"]},
            {"box": [0.5, 0.5, 1, 1], "names": ["price tag"]},
        ],
    }


def boxes_on(request):
    image = request.pictures[0].load()
    return [image.getpixel(edge) == ImageColor.getrgb(MARK) for edge in ((0, 28), (32, 60))]


@pytest.mark.parametrize(
    ("mode", "boxes", "reasons"),
    [
        ("plain", [[False, False]], False),
        ("cot", [[False, False]], True),
        ("som", [[True, True]], False),
        ("cot-som", [[True, True]], True),
        ("mm-cot", [[False, False], [False, True]], False),
    ],
)
def test_each_mode_draws_its_boxes(bench, tmp_path, row, mode, boxes, reasons):
    def judge(request):
        return "B" if request.choices else "A Price Tag is there. Answer: B"

    data = write_lines(tmp_path / "q.jsonl", [row])
    assert bench("crosscheck", data, "--mode", mode, judge=judge).values("Accuracy") == {mode: 1}
    assert list(map(boxes_on, bench.asked)) == boxes
    last = bench.asked[-1].prompt
    assert ("step by step" in last) == reasons
    assert ("A Price Tag is there" in last) == (mode == "mm-cot")
    assert "logo" not in last


def test_a_grader_accepts_a_paraphrase_unless_it_fails_its_controls(bench, tmp_path, row):
    rows = [row | {"options": [], "answer": answer} for answer in ("twelve", "seven")]
    data = write_lines(tmp_path / "q.jsonl", rows)
    bench.models["wise"] = lambda ask: grade(
        replace(ask, prompt=ask.prompt.replace("12", "twelve"))
    )
    bench.models["yes"] = always_first
    outcome = bench("crosscheck", data, "--grader", "wise", judge=lambda _: "12")
    assert [record["status"] for record in outcome.records] == ["right", "wrong"]
    outcome = bench("crosscheck", data, "--grader", "yes", other=lambda _: "Seven, I think.")
    assert [record["status"] for record in outcome.records] == ["wrong", "right"]
    assert "yes graded 2 of 4 control answers rightly, so it cannot grade" in outcome.output


def test_an_encoder_is_told_that_it_cannot_answer(bench):
    outcome = bench("crosscheck", toy={})
    assert outcome.exit_code == 2
    assert "toy is an encoder, which cannot answer" in outcome.output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": "XY"}, "'XY' is not a task"),
        ({"task": "BR*"}, "'images' must list at least 2"),
        ({"answer": "C"}, "the answer 'C' is neither"),
        ({"options": ["Pelmio"]}, "'options' must list 2 to 26"),
        ({"regions": [{"box": [0, 0, 64, 64]}]}, "a region needs 'box'"),
        ({"regions": [{"box": [0, 0, 1, 1], "image": 1}]}, "a region needs 'box'"),
        ({"regions": ["top"]}, "a region needs 'box'"),
    ],
)
def test_a_malformed_question_is_named(bench, tmp_path, row, change, message):
    data = write_lines(tmp_path / "q.jsonl", [row, row | change])
    assert f"{data}, line 2: {message}" in bench("crosscheck", data, first=always_first).output
