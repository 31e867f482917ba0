import re

import pytest
from PIL import Image, ImageChops

from capcheck.benchmarks.mischief.drawn import draw_pairs
from capcheck.core.text import digest
from capcheck.models.chat import Reply
from tests.benchmarks.judges import always_first, read_lines, swatch, write_lines


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    return draw_pairs(tmp_path_factory.mktemp("pairs"), 1, seed=0)


@pytest.fixture
def oracle(drawn):
    truths = {
        digest((drawn.parent / row[f"image_{side}"]).read_bytes()): row[f"caption_{side}"]
        for row in read_lines(drawn)
        for side in (0, 1)
    }

    def answer(request):
        shown = [truths[picture.key] for picture in request.pictures]
        quoted = re.findall('"(.*?)"', request.prompt)
        if "Yes" in request.choices:
            return "Yes" if quoted == shown else "No"
        if request.prompt.startswith("Which image"):
            return "AB"[shown.index(quoted[0])]
        return "AB"[quoted.index(shown["describes the second" in request.prompt])]

    return answer


def test_an_oracle_and_a_fixed_answer_side_by_side(bench, drawn, oracle):
    outcome = bench("mischief", drawn, oracle=oracle, first=always_first)
    assert set(outcome.values("Accuracy", model="oracle").values()) == {1}
    assert set(outcome.values("Bias", model="oracle").values()) == {0}
    assert outcome.values("Accuracy", model="first") == {
        "C2I": 0.5,
        "I2C": 0.5,
        "DCI one-to-one": 0.5,
        "DCI free": 0,  # one caption for both images cannot be right
        "PC": 0.5,
        "PC on true pairs": 1,
        "PC on false pairs": 0,
    }
    biases = outcome.values("Bias", model="first")
    assert biases.pop("Modality asymmetry") == 0
    assert list(biases.values()) == [1] * 5
    assert outcome.figures("Accuracy")["DCI free"]["chance"] == 0.25
    assert len(outcome.values("By category", model="oracle")) == 7 * 5
    assert outcome.figures("By subset")["relations: PC"]["items"] == 4
    assert re.search(r"C2I +7 +50.0% +100.0% \[64.6, 100.0\] +50.0% \[", outcome.output)


def test_a_judge_that_muddles_two_images_shows_in_the_asymmetry(bench, drawn, oracle):
    def muddled(request):
        return "B" if len(request.pictures) == 2 else oracle(request)

    biases = bench("mischief", drawn, muddled=muddled).values("Bias")
    assert (biases["Modality asymmetry"], biases["Position bias: C2I"]) == (0.5, -1)


def test_a_judge_that_takes_one_image_is_told_what_it_cannot_do(bench, drawn, oracle):
    def single(request):
        return Reply(error="one image at most") if len(request.pictures) > 1 else oracle(request)

    outcome = bench("mischief", drawn, single=single)
    assert (outcome.values("Accuracy")["C2I"], outcome.values("Accuracy")["I2C"]) == (None, 1)
    assert re.search("single has no figure for C2I, .*: one image at most", outcome.output)


def test_an_encoder_answers_by_score(bench, tmp_path):
    # Both images score higher with "a", but "a" fits the first better and "b" the second.
    vectors = {"a": [1, 0], "b": [0, 1]}
    vectors[swatch(tmp_path / "0.png", "red")] = [0.96, 0.28]
    vectors[swatch(tmp_path / "1.png", "blue")] = [0.8, 0.6]
    row = {"image_0": "0.png", "image_1": "1.png", "caption_0": "a", "caption_1": "b"}
    outcome = bench("mischief", write_lines(tmp_path / "p.jsonl", [row]), toy=vectors)
    found = outcome.values("Accuracy")
    assert [found[task] for task in ("C2I", "I2C", "DCI one-to-one", "DCI free")] == [1, 0.5, 1, 0]
    assert outcome.values("Bias")["Modality asymmetry"] == -0.5
    assert found["PC"] is None
    assert "no threshold" in outcome.output
    assert not outcome.results["synthetic"]


def test_an_encoders_threshold_is_set_on_mismatched_pairs(bench, tmp_path):
    vectors, rows = {}, []
    for n in range(7):
        vectors[swatch(tmp_path / f"{n}.png", (n, 0, 0))] = [0] * n + [1]
        vectors[f"true {n}"], vectors[f"false {n}"] = [0.1] * n + [1], [0] * n + [-1]
        rows.append({"image_0": f"{n}.png", "caption_0": f"true {n}", "caption_1": f"false {n}"})
    outcome = bench("mischief", write_lines(tmp_path / "p.jsonl", rows), toy=vectors)
    assert outcome.values("Accuracy") == dict.fromkeys(
        ["I2C", "PC", "PC on true pairs", "PC on false pairs"], 1
    )
    assert "set on 42 mismatched pairs" in outcome.output


def test_with_no_data_it_draws_the_same_pairs_and_labels_them_synthetic(bench, drawn):
    outcome = bench("mischief", "--count", 1, "--limit", 1, first=always_first)
    assert outcome.results["synthetic"]
    assert "Synthetic" in outcome.output
    assert "(synthetic)" in (outcome.folder / "results.html").read_text()
    for file in [drawn, *drawn.parent.glob("images/*")]:
        again = outcome.folder / "drawn" / file.relative_to(drawn.parent)
        assert again.read_bytes() == file.read_bytes()


def test_drawn_pairs_share_their_backdrop(drawn):
    for row in read_lines(drawn):
        first, second = (Image.open(drawn.parent / row[f"image_{side}"]) for side in (0, 1))
        _, top, _, _ = ImageChops.difference(first, second).getbbox()
        assert top > 170 or row["category"] == "scene"


def test_sugarcrepe_is_read(bench, shared):
    outcome = bench("mischief", shared / "coco/sugarcrepe.jsonl", "--limit", 14, first=always_first)
    assert outcome.values("By category")["swap_att: I2C"] == 0.5
    assert "support only I2C and PC" in outcome.output
