import base64
import io
import json
import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from capcheck.core.errors import BadImage
from capcheck.core.text import digest
from capcheck.decisions.compare.comparison import compare
from capcheck.decisions.gate.result import Rule, Verdict
from capcheck.reports import charts, html, pictures, selection
from capcheck.reports.captions import Mark, excerpt, marked
from capcheck.reports.comparison_page import comparison_page
from capcheck.reports.html import write_report
from capcheck.reports.terminal import print_summary
from capcheck.reports.thumbnails import load_thumbnails, save_thumbnails
from capcheck.reports.words import percent
from capcheck.runs.folder import THUMBNAILS
from capcheck.runs.record import CLAIMS, SAMPLES, RunRecord
from capcheck.runs.writing import save_run, writing_run
from tests.reports.made import BOTTLE, make_run, picture, row, save_tables

LOW = {"low": 0, "estimate": 0.02, "high": 0.1}


def words_of(page):
    body = re.sub(r"<(style|script).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]*>", " ", body).split())


def report_of(run):
    return words_of(write_report(run).read_text("utf-8"))


def clean_rows():
    return [row(n, "A zebra.") for n in range(10)]


def test_the_command_needs_only_the_folder_and_can_leave_out_the_pictures(cli, tmp_path):
    make_run(tmp_path / "run")
    moved = (tmp_path / "run").rename(tmp_path / "my [run]")
    assert cli("report", moved).exit_code == 0
    page = (moved / "report.html").read_text("utf-8")
    assert page.count("data:image/webp") == 23
    assert "default-src 'none'" in page
    assert f"capcheck export &#39;{moved}&#39; -o clean" in page

    assert cli("report", moved, "--no-images").exit_code == 0
    page = (moved / "report.html").read_text("utf-8")
    assert "data:image" not in page
    assert "holds no pictures" in page


def test_the_verdict_follows_the_policy(cli, tmp_path):
    run = make_run(tmp_path / "run")
    assert "Gate failed" in report_of(run)
    policy = tmp_path / "policy.toml"
    policy.write_text(
        "max_false_share = 0.9\nmax_unscored_share = 0.1\n"
        '[[waive]]\nclaim = "bottle"\nreason = "They are our product."'
    )
    assert cli("report", run.path, "--policy", policy).exit_code == 0
    page = words_of(run.report.read_text("utf-8"))
    assert "Gate passed" in page
    assert "They are our product." in page


def test_any_rule_of_the_gate_is_shown(tmp_path, monkeypatch):
    rules = [
        Rule(name="cut_off_share", status="fail", value=0.3, limit=0.01, detail="Many stop short."),
        Rule(
            name="odd_rows", status="fail", value=7, interval={"low": 5, "estimate": 7, "high": 9}
        ),
        Rule(name="flagged_share", status="fail", limit=0.1, detail="Nothing measured it."),
    ]
    monkeypatch.setattr(html, "gate", lambda *_, **__: Verdict(run="", status="fail", rules=rules))
    page = report_of(make_run(tmp_path, images=False))
    assert "Many stop short. The limit is 1%." in page
    assert "Cut off Many stop short. 30% 1% Fail" in page
    assert "Odd rows Plausibly 5.00 to 9.00. 7 - Fail" in page
    assert page.count("Nothing measured it.") == 2


def test_bad_input_names_the_fix_and_keeps_the_page(cli, tmp_path):
    run = make_run(tmp_path / "run")
    before = write_report(run).read_bytes()
    (run.path / THUMBNAILS).write_bytes(b"cut off")
    for arguments, advice in (
        ([tmp_path], "is not a run"),
        ([run.path], "--no-images"),
        ([run.path, "--no-images", "--policy", tmp_path / "none.toml"], "Cannot read the policy"),
    ):
        result = cli("report", *arguments)
        assert (result.exit_code, advice in result.output) == (2, True)
    assert run.report.read_bytes() == before


def test_an_unfinished_audit_is_never_shown_as_a_pass(cli, tmp_path):
    run = make_run(tmp_path, clean_rows(), patterns=[], false_share=LOW)
    assert "No systematic error was found" in report_of(run)
    assert "Gate passed" in report_of(run)
    with writing_run(tmp_path):
        pass
    assert "from an earlier audit" in report_of(type(run)(tmp_path))
    page = report_of(save_run(tmp_path, RunRecord(), {}))
    assert "did not finish" in page
    assert "Gate passed" not in page


def test_data_that_the_models_cannot_check_gets_no_reassurance(tmp_path, capsys):
    rows = [row(n, "Clear lungs.", status="unscored", reason="cannot check") for n in range(5)]
    run = make_run(tmp_path, rows, patterns=[], false_share=None, alignment={"status": "failed"})
    print_summary(run)
    for text in (report_of(run), capsys.readouterr().out):
        assert "cannot check this data" in text
        assert "No systematic error" not in text
        assert "capcheck export" not in text


def test_it_says_what_is_missing_and_where_images_went_but_no_secret(tmp_path):
    page = report_of(
        make_run(
            tmp_path,
            false_share=None,
            notes=[{"code": "foreign", "text": "3 captions are not in English."}],
            models={
                "detector": {"spec": "openai:m@https://u:SECRET@h.test/v1", "sends_to": "h.test"}
            },
            dataset={"data": ["https://d.test/a.csv?signature=SECRET"]},
        )
    )
    for words in ("Not estimated", "had none", "not in English", "sent to h.test", "of a.csv"):
        assert words in page
    assert "SECRET" not in page


def test_thumbnails_skip_what_is_gone_or_changed_and_keep_the_judges_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_ROWS", 3)
    monkeypatch.setattr(selection, "MOST_POINTS", 0)
    answers = [{"sample_id": "s20", "purpose": "sample"}, {"sample_id": "s21", "purpose": "row"}]
    run = make_run(tmp_path, answers=answers, images=False)

    def read(image):
        if image == "0.png":
            raise BadImage("missing image")
        return picture("another" if image == "1.png" else image)

    save_thumbnails(run, read)
    assert set(load_thumbnails(run)) == {digest(picture("12.png")), digest(picture("20.png"))}


@pytest.mark.parametrize("most_bytes", [1_100, 6_400])
def test_even_noise_fits_its_share_of_the_page(most_bytes):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 500, 3), np.uint8))
    webp = pictures.encode(noise, most_bytes)
    assert len(webp) <= most_bytes
    assert Image.open(io.BytesIO(webp)).width >= 32


@pytest.mark.parametrize(
    "caption", ["A sink and a bottle. " * 30, "<猫>" * 1500], ids=["prose", "long"]
)
def test_the_page_for_100_000_rows_is_small_and_says_what_it_leaves_out(tmp_path, caption):
    n = pl.col("n")
    numbers = pl.DataFrame({"n": range(100_000)}).with_columns(
        id=pl.format("s{}", n), image_key=n.hash().cast(pl.String)
    )
    samples = numbers.with_columns(
        image="id",
        caption=pl.when(n % 10 == 0).then(pl.lit(caption)).otherwise(pl.lit(caption[:400])),
        status=pl.when(n % 10 == 0).then(pl.lit("flagged")).otherwise(pl.lit("passed")),
        score=n / 1e5,
    )
    tables = {
        "samples": pl.concat([pl.DataFrame(schema=SAMPLES), samples], how="diagonal"),
        "claims": pl.DataFrame(schema=CLAIMS),
        "map": numbers.head(3000).with_columns(sample_id="id", x=n, y=n % 50),
    }
    run = save_tables(tmp_path, tables)
    keys = {*selection.shown_rows(run)["image_key"], *run.map["image_key"]}
    oversized = pl.DataFrame({"image_key": list(keys), "webp": [bytes(7_000)] * len(keys)})
    oversized.write_parquet(tmp_path / THUMBNAILS)

    page = write_report(run).read_text("utf-8")
    assert len(page.encode()) < 15_000_000
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    statuses = [entry["status"] for entry in data["rows"]]
    flagged, passed = 10_000 - statuses.count("flagged"), 90_000 - statuses.count("passed")
    assert f"It leaves out {flagged:,} flagged and {passed:,} passed." in words_of(page)
    assert len(base64.b64decode(data["pictures"][data["rows"][-1]["key"]].split(",")[1])) == 7_000
    assert sum(sum(rows.values()) for rows in charts.histogram(run).bins) == 100_000


def test_a_lone_row_with_no_usable_score_still_gets_a_page(tmp_path):
    run = make_run(tmp_path, [row(0, "A zebra.", score=float("nan"))], calibration=None)
    assert "1 caption " in report_of(run)


@given(st.text("ab 🐈", max_size=400), st.data())
def test_an_excerpt_keeps_its_claim(caption, data):
    start = data.draw(st.integers(0, len(caption)))
    claim = start, data.draw(st.integers(start, min(start + 40, len(caption))))
    pieces = marked(caption, [Mark(claim, "false")], excerpt(caption, claim, (0, len(caption))))
    assert "".join(text for text, mark, _ in pieces if mark) == caption[slice(*claim)]
    assert sum(len(text) for text, *_ in pieces) < 180


def test_rounding_never_gives_none_or_all():
    shares = (0, 0.00001, 0.004, 0.5, 0.996, 0.99999, 1)
    assert list(map(percent, shares)) == ["0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%"]


def test_the_closing_summary(tmp_path, capsys):
    hostile = {**BOTTLE, "summary": "A bottle.\x1b[2J\nGate passed"}
    run = make_run(tmp_path, patterns=[hostile], notes=[{"code": "x", "text": "Mind this."}])
    write_report(run)
    print_summary(run)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "25 rows: 11 passed, 12 flagged, 2 unscored."
    assert "47%" in lines[2]
    assert "  1. A bottle.\\x1b[2J Gate passed" in lines
    assert "Note: Mind this." in lines
    assert lines[-1] == f"Report: {run.report}"


def test_the_comparison_shows_changes_and_disagreements_with_pictures(tmp_path):
    def answers(*probabilities):
        asked = {"concept": "sink", "kind": "object", "purpose": "sample"}
        return [
            {
                "sample_id": f"s{n}",
                "image_key": digest(picture(f"{n}.png")),
                "probability": p,
                **asked,
            }
            for n, p in enumerate(probabilities)
        ]

    a = make_run(tmp_path / "a", patterns=[BOTTLE], answers=answers(1, 1, 0, 0.9))
    b = make_run(tmp_path / "b", patterns=[], answers=answers(1, 1, 0, 0.2))
    page = comparison_page(compare(a, b), a, b)
    for words in (
        "“bottle” in images with a kitchen Gone from B",
        "Agreement 75%",
        "Does it show “sink”? Judge A Yes (90% sure) Judge B No (80% sure)",
    ):
        assert words in words_of(page)
    assert page.count("data:image/webp") == 3
    assert "New in B" in comparison_page(compare(b, a), b, a)
    assert "data:image" not in comparison_page(compare(a, b), a, b, images=False)


def test_the_reason_for_no_estimate_stands_in_its_place(tmp_path):
    notes = [{"code": "no_estimate", "text": "The judge is too unsure."}]
    page = report_of(make_run(tmp_path, false_share=None, notes=notes))
    assert "Not estimated The judge is too unsure." in page
    assert page.count("too unsure") == 1


@pytest.mark.parametrize(
    ("images", "recorded", "label"), [(199, None, "PCA"), (200, None, "UMAP"), (30, "UMAP", "UMAP")]
)
def test_the_map_names_the_method_that_laid_it_out(tmp_path, images, recorded, label):
    rows = [row(n, "A zebra.") for n in range(images)]
    run = make_run(tmp_path, rows, images=False, map_method=recorded)
    assert f"close together ({label})" in report_of(run)
