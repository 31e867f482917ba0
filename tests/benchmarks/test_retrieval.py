import json
import math

import pytest

from tests.benchmarks.judges import always_first, swatch, write_lines

T2I, I2T = "text to image", "image to text"
# Images and captions lie on a circle. "ant" finds its image first, "bee" second and "cat" third.
IMAGES = {"1": 0, "2": 50, "3": 90}
CAPTIONS = {"ant": 10, "bee": 22, "cat": -20}


@pytest.fixture
def vectors(tmp_path):
    keys = {
        swatch(tmp_path / f"images/{name}.png", (angle, 0, 0)): angle
        for name, angle in IMAGES.items()
    }
    angles = keys | CAPTIONS | {"bee sit flower": 22}
    return {n: [math.cos(math.radians(a)), math.sin(math.radians(a))] for n, a in angles.items()}


@pytest.fixture
def rows(vectors):
    return [
        {"image": f"images/{n}.png", "caption": c} for n, c in zip(IMAGES, CAPTIONS, strict=True)
    ]


@pytest.fixture
def data(tmp_path, rows):
    return write_lines(tmp_path / "captions.jsonl", rows)


def judge_of(true_pairs):
    """Says that a wrong "cat" has the wrong subject, and any other caption the wrong verb."""

    def answer(request):
        angle, caption = (
            request.pictures[0].load().getpixel((0, 0))[0],
            request.prompt.split('"')[1],
        )
        if "Yes" in request.choices:
            return "Yes" if (angle, caption) in true_pairs else "No"
        return "A" if caption == "cat" else "B"

    return answer


ANNOTATED = set(zip(IMAGES.values(), CAPTIONS, strict=True))


def test_strict_and_semantic_figures(bench, data, vectors):
    outcome = bench("retrieval", data, "-k", 2, "--judge", "none", toy=vectors)
    assert outcome.values("Strict", mode=T2I) == {
        "Success@1": 0.333,
        "Success@2": 0.667,
        "Precision@2": 0.333,
        "MRR": round((1 + 1 / 2 + 1 / 3) / 3, 3),
    }
    chances = [figure["chance"] for figure in outcome.figures("Strict", mode=T2I).values()]
    assert chances == pytest.approx([1 / 3, 2 / 3, 1 / 3, 11 / 18])
    assert outcome.values("Strict", mode=I2T)["MRR"] == round((1 + 1 + 1 / 3) / 3, 3)
    # Every caption finds the image of "ant" first, which is 0, 12 and 30 degrees from them.
    similarity = sum(math.cos(math.radians(angle)) for angle in (0, 12, 30)) / 3
    found = outcome.values("Semantic", mode=T2I)["Similarity@1"]
    assert found == pytest.approx(similarity, abs=2e-3)


def test_a_judge_finds_right_results_that_are_not_annotated(bench, data, vectors):
    judge = judge_of(ANNOTATED | {(0, "bee")})
    outcome = bench("retrieval", data, "-k", 2, toy=vectors, judge=judge)
    judged = outcome.values("Judged", mode=T2I)
    assert (judged["Success@1, by annotations"], judged["Success@1, by judge"]) == (0.333, 0.667)
    assert (judged["Precision@2, by judge"], judged["MRR@2, by judge"]) == (0.5, 0.667)
    assert outcome.values("Types of error", mode=T2I) == {
        "subject incorrect, by judge": 0.333,
        "verb incorrect, by judge": 0.167,
        "object incorrect, by judge": 0,
    }
    # They agree on 5 of 6, where chance gives a half.
    assert outcome.values("Agreement", mode=T2I) == {"annotations and judge": 0.667}
    page = (outcome.folder / "results.html").read_text()
    assert "First result wrong" in page
    assert "data:image/webp" in page


def test_an_always_yes_judge_is_exposed_by_the_known_pairs(bench, data, vectors):
    outcome = bench("retrieval", data, toy=vectors, yes=always_first, oracle=judge_of(ANNOTATED))
    assert list(outcome.values("Known pairs", model="yes").values()) == [0.5, 0, 1]
    assert list(outcome.values("Known pairs", model="oracle").values()) == [1, 1, 1]
    kappas = outcome.values("Agreement", mode=I2T)
    assert (kappas["annotations and yes"], kappas["annotations and oracle"]) == (0, 1)


def test_bad_rows_leave_the_pool_copies_join_it_and_a_limit_spares_it(
    bench, tmp_path, rows, vectors
):
    whole = (tmp_path / "images/1.png").read_bytes()
    (tmp_path / "copy.png").write_bytes(whole)
    (tmp_path / "cut.png").write_bytes(whole[:60])
    rows += [{"image": f"{name}.png", "caption": name} for name in ("copy", "cut", "gone")]
    data = write_lines(tmp_path / "captions.jsonl", rows)
    outcome = bench("retrieval", data, "--limit", 2, "--judge", "none", toy=vectors)
    assert "The pool has 3 images and 4 captions" in outcome.results["notes"][0]
    assert "Rows left out: 1" in outcome.output
    assert "Unreadable images left out: 1" in outcome.output
    assert {figure["items"] for figure in outcome.figures("Strict").values()} == {2}


SVO = """\
sentence,pos_triplet,neg_triplet,pos_url,neg_url,pos_image_id,neg_image_id,subj_neg,verb_neg,obj_neg
ant,"ant,walk,leaf","['bee,sit,flower', ""bee,sit,bee's""]",u,u,1,2,True,False,False
cat,"cat,sit,mat","cat,lie,mat",u,u,3,1,False,True,False
cat,"cat,sit,mat","cat,sit,bed",u,u,3,404,False,False,True
"""


def test_an_svo_table(bench, tmp_path, vectors):
    data = tmp_path / "svo.csv"
    data.write_text(SVO)
    outcome = bench("retrieval", data, "-k", 2, "--judge", "none", toy=vectors)
    found = outcome.values("Known pairs")
    assert [found[f"Pairwise{kind}"] for kind in ("", ", wrong subject", ", wrong verb")] == [
        0.5,
        1,
        0,
    ]
    assert "are left out: 1" in outcome.output
    # The second image has only its triplets to be compared by.
    similarity = sum(math.cos(math.radians(angle)) for angle in (0, 12, 30, 42)) / 4
    assert outcome.values("Semantic", mode=T2I)["Similarity@2"] == pytest.approx(
        similarity, abs=2e-3
    )

    data.write_text(SVO.replace("False,True,False", "False,False,False"))
    assert f"{data}, line 3: one of subj_neg" in bench("retrieval", data, toy=vectors, a=str).output
    data.write_text(SVO)
    outcome = bench("retrieval", data, "--images", tmp_path, toy=vectors, a=str)
    assert "None of the images" in outcome.output


@pytest.fixture
def labels():
    return {
        "ant": {
            "Wrong name retrieved images": [1, 2],
            "human evaluation": ["correct", "verb incorrect"],
            "human evaluation 2": ["1", "1"],
            "human evaluation 3": ["0", "1"],
            "GPT evaluation": ["correct", "object incorrect"],
        },
        "bee": {
            "Wrong name retrieved images": [1, 2],
            "human evaluation": ["subject incorrect", "Correct "],
            "human evaluation 2": ["-1", "0"],
            "human evaluation 3": ["1", "-1"],
            "GPT evaluation": ["subject incorrect", ""],
        },
    }


def write(path, labels):
    path.write_text(json.dumps(labels, indent=1))
    return path


def test_label_files(bench, tmp_path, labels):
    o3 = {"CLIP retrieved images": ["1", "2"], "o3 evaluation": ["correct", "correct"]}
    files = write(tmp_path / "clip.json", labels), write(tmp_path / "o3.json", {"ant": o3})
    outcome = bench("retrieval", "--labels", files[0], "--labels", files[1])
    judged = outcome.values("Judged", model="clip", mode=T2I)
    assert (judged["Success@2, by human 1"], judged["MRR@2, by human 1"]) == (1, 0.75)
    assert judged["Success@2, by human majority"] == judged["Precision@2, by human majority"] == 0.5
    gap = outcome.figures("Judged")["Success@2, by GPT"]
    assert (gap["items"], gap["misses"]) == (1, 1)
    kappas = outcome.values("Agreement", model="clip")
    assert kappas["human 1 and GPT"] == 1
    assert kappas["human 1 and GPT, four labels"] == round((2 / 3 - 2 / 9) / (1 - 2 / 9), 3)
    assert kappas["human 2 and o3"] is None


def test_a_judge_joins_the_sources_of_a_label_file(bench, tmp_path, labels, vectors):
    file = write(tmp_path / "clip.json", labels)
    judge = judge_of(ANNOTATED)
    outcome = bench("retrieval", "--labels", file, "--images", tmp_path / "images", judge=judge)
    assert outcome.values("Agreement")["human 1 and judge"] == 1
    assert "--images" in bench("retrieval", "--labels", file, judge=judge).output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"human evaluation": ["correct"]}, "'human evaluation' must list one label for each"),
        ({"human evaluation 2": ["1", "maybe"]}, "'human evaluation 2' holds 'maybe'"),
        ({"Wrong name retrieved images": []}, "one key must end in"),
    ],
)
def test_a_malformed_query_is_named(bench, tmp_path, labels, change, message):
    labels["bee"] |= change
    file = write(tmp_path / "clip.json", labels)
    assert f"{file}, line 24: {message}" in bench("retrieval", "--labels", file).output
