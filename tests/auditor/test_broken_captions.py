"""Broken and unchecked captions, through whole audits."""

import json

import pytest

import capcheck
from capcheck.claims.language import is_foreign
from capcheck.decisions.gate.policy import Policy
from capcheck.runs.review import findings_of
from tests import world

pytestmark = pytest.mark.usefixtures("toy_models")

REFUSAL = "I'm sorry, but I can't help with this image."
BROKEN = {
    "refusal": REFUSAL,
    "file_name": "IMG_2041.JPG",
    "repetition_loop": "{}" + " It is there." * 8,
    "cut_off": "{} Behind it is a",
    "leaked_reasoning": "<think>Perhaps a sofa? No.</think>{}",
    "special_tokens": "{}<|im_end|>",
    "echoed_prompt": "USER: Describe the sofa. ASSISTANT: {}",
    "language_switch": "{} " + "这是一张在户外拍摄的照片。天气很好。光线也很柔和。" * 3,
}


@pytest.fixture
def audit(tmp_path):
    return lambda pairs, name="run": capcheck.audit(pairs, tmp_path / name, judge=None)


@pytest.mark.parametrize(
    "wrap", ['"{}"'.format, 'Caption: "{}"'.format, lambda text: json.dumps({"caption": text})]
)
def test_wrapped_captions_give_the_claims_of_bare_ones(audit, wrap):
    pairs, planted = world.make_pairs(40, "sofa")
    bare, wrapped = audit(pairs), audit([(png, wrap(text)) for png, text in pairs], "wrapped")
    same = ("text", "concept", "score", "p_false", "verdict")
    assert wrapped.claims.select(same).equals(bare.claims.select(same))
    assert wrapped.samples["score"].equals(bare.samples["score"])
    assert len(wrapped.claims.filter(verdict="unsupported")) == len(planted) > 0
    assert wrapped.samples["defects"].to_list() == [["wrapper"]] * 40
    placed = wrapped.claims.join(wrapped.samples, left_on="sample_id", right_on="id")
    assert all(
        row["caption"][row["start"] : row["end"]] == row["text"] for row in placed.to_dicts()
    )
    assert capcheck.gate(wrapped).status == "fail"


def test_each_defect_is_named_and_flags_its_row(audit):
    pairs, _ = world.make_pairs(40)
    for index, form in enumerate(BROKEN.values()):
        pairs[index] = pairs[index][0], form.format(pairs[index][1])
    run = audit(pairs)
    rows = findings_of(run).samples.to_dicts()
    for name, row in zip(BROKEN, rows, strict=False):
        assert (row["status"], row["defects"]) == ("flagged", [name])
        assert row["reason"] == f"broken caption: {name}"
        has_caption = "{}" in BROKEN[name]
        assert (row["p_false"] is not None, row["whole"]) == (has_caption, not has_caption)
    assert run.counts.flagged == len(BROKEN)
    assert "sofa" not in run.claims["concept"]


def test_defects_are_counted_limited_and_compared(cli, tmp_path):
    pairs, _ = world.make_pairs(40)
    clean = capcheck.audit(pairs, tmp_path / "clean")
    pairs[:3] = [(png, f"{text}</s>") for png, text in pairs[:3]]
    data, run = world.write_pairs(tmp_path / "data", pairs), tmp_path / "run"
    output = cli("audit", data, "-o", run, "--gate").stdout
    assert "Broken captions: special_tokens (3)." in output
    assert output.endswith("Gate failed: special_tokens_share.\n")
    for limits in ({"max_special_tokens_share": 0.1}, {"max_defect_share": 0.1}):
        assert capcheck.gate(run, Policy(**limits)).passed
    assert capcheck.gate(run, baseline=run).passed
    (change,) = capcheck.compare(clean, run).defects
    assert (change.name, change.a.estimate, change.b.estimate) == ("special_tokens", 0, 0.075)
    output = cli("compare", clean.path, run, "--html", tmp_path / "page.html").stdout
    assert "special_tokens" in output and "false_claim_share" in output
    assert "chat or tokenizer tokens" in (tmp_path / "page.html").read_text()


def test_a_dataset_of_refusals_is_a_result_and_not_an_error(audit):
    run = audit([(png, REFUSAL) for png, _ in world.make_pairs(5)[0]])
    assert (run.counts.flagged, capcheck.gate(run).status) == (5, "fail")


def test_one_caption_on_many_unrelated_images_is_boilerplate(audit):
    pairs, _ = world.make_pairs(60)
    pairs[:8] = [(png, "There is a sofa.") for png, _ in pairs[:8]]
    rows = findings_of(audit(pairs)).samples
    assert rows["defects"].to_list() == [["boilerplate"]] * 8 + [[]] * 52
    assert rows["whole"].sum() == 8


def test_what_nothing_checked_is_stored_and_markers_are_no_caption(audit):
    pairs, _ = world.make_pairs(30)
    pairs[0] = pairs[0][0], f"<image>\n{pairs[0][1]} The mood is calm."
    pairs[1] = pairs[1][0], "<image>"
    pairs[2] = b"not an image", '"A dog."'
    calm, marker, unreadable, plain = audit(pairs).samples.head(4).to_dicts()
    spans = [calm["caption"][span["start"] : span["end"]] for span in calm["unchecked"]]
    assert (calm["status"], calm["defects"], spans) == ("passed", [], ["The mood is calm."])
    assert (marker["status"], marker["reason"]) == ("unscored", "empty caption")
    assert (unreadable["status"], unreadable["defects"]) == ("unscored", ["wrapper"])
    assert (unreadable["unchecked"], plain["unchecked"]) == ([{"start": 1, "end": 7}], [])


def test_a_caption_that_is_not_in_english_does_not_pass_on_its_score(audit):
    italian = "In questa immagine si vede un tavolo vicino alla finestra, con {} e {} e {}."
    pairs, _ = world.make_pairs(40)
    run = audit([(png, italian.format(*world.named_in(text))) for png, text in pairs])
    assert run.counts.unscored == 40 and run.samples["reason"][0].startswith("not in English")
    assert "Spanish, German, French and Chinese" in run.samples["reason"][0]
    assert capcheck.gate(run).status == "inconclusive"
    assert is_foreign(" " * 700 + italian, set())
