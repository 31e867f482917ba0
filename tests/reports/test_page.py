"""The pages in a real browser. Every test also fails on a console error or a request."""

import json
import shutil

import pytest
from PIL import Image

from capcheck.core.text import digest
from capcheck.decisions.compare.comparison import compare
from capcheck.decisions.gate.rules import gate
from capcheck.reports.comparison_page import comparison_page
from capcheck.reports.html import write_report
from capcheck.reports.results import results_page
from capcheck.reports.tables import Failure, Table
from tests.reports.made import BOTTLE, CREATED, make_run, picture, row

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>\"'<!--{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        pytest.skip("no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    made = make_run(tmp_path_factory.mktemp("run"))
    write_report(made)
    return made


@pytest.fixture
def visit(browser):
    faults, contexts = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        own = (path.as_uri(), "data:", "blob:")
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def listed(page):
    return page.locator(".row .source span[title]").all_text_contents()


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return json.loads(path.read_text())


def test_the_first_screen_is_enough_to_decide(visit, run):
    page = visit(run.report, viewport={"width": 1280, "height": 800})
    for words in ("Gate failed", "plausibly 31% to 66%", "8% of 25 captions", BOTTLE["summary"]):
        expect(page.get_by_text(words).first).to_be_in_viewport(ratio=1)
    assert page.evaluate("[...document.images].every(i => !i.src || i.naturalWidth === 60)")

    pattern = page.locator("#pattern-p-bottle")
    for words in ("60% (12 of 20)", "1% (1 of 100)", "9 of 10", "--pattern p-bottle"):
        expect(pattern).to_contain_text(words)
    expect(pattern.locator("mark.false")).to_have_text(["bottle"] * 2)
    expect(pattern.locator(".counter mark.claim")).to_have_text(["bottle"])
    pattern.locator(".zoom").first.click()
    expect(page.locator("dialog")).to_contain_text("A sink and a bottle.")
    page.keyboard.press("Escape")

    expect(page.get_by_text("No budget left.")).to_be_visible()
    expect(page.get_by_text("He is there.")).to_be_hidden()
    page.click("#dismissed > summary")
    expect(page.get_by_text("He is there.")).to_be_visible()


def test_search_filters_and_sorting(visit, run):
    page = visit(run.report)
    assert listed(page) == [f"s{n}" for n in range(10)]
    page.click("#following")
    assert listed(page)[0] == "s10"
    page.fill("#search", "GRASS zebra")
    assert listed(page) == [f"s{n}" for n in range(13, 23)]
    page.select_option("#status", "flagged")
    expect(page.locator("#found")).to_contain_text("No caption")
    page.click("#clear")
    page.select_option("#sort", "best")
    assert listed(page)[0] == "s22"
    page.select_option("#pattern", "p-bottle")
    page.select_option("#status", "passed")
    assert listed(page) == ["s12"]

    page.click("#unscored a")
    assert listed(page) == ["s23", "s24"]
    expect(page.locator("#rows")).to_contain_text("missing image: 23.png")
    expect(page.locator("#rows .finding")).to_have_count(0)
    page.click("#claims a")
    expect(page.locator("#found")).to_contain_text("of 12 captions with “bottle” flagged")


def test_a_review_from_the_keyboard_reaches_the_gate(visit, run, tmp_path):
    page = visit(run.report)
    page.click("#pattern-p-bottle button[value=right]")
    page.fill("#search", "")
    page.keyboard.type("rw")  # typing is no decision
    page.click("#flagged a")
    page.keyboard.type("jwjjwru")
    review = tmp_path / "review.json"
    assert download(page, review) == {
        "format": 1,
        "run": CREATED,
        "decisions": [
            {"type": "pattern", "id": "p-bottle", "decision": "right"},
            {"type": "sample", "id": "s0", "decision": "wrong"},
            {"type": "claim", "id": "s1:bottle", "decision": "wrong"},
        ],
    }
    rules = {rule.name: rule for rule in gate(run, review=review).rules}
    assert rules["flagged_share"].value == 10 / 23

    page.reload()
    page.select_option("#reviewed", "wrong")
    assert listed(page) == ["s0", "s1"]

    colleague = visit(run.report)
    for text, answer in (
        ("[]", "not a capcheck review"),
        (review.read_text().replace(CREATED, "2020"), "another audit"),
        (review.read_text(), "3 decisions"),
    ):
        file = {"name": "review.json", "mimeType": "application/json", "buffer": text.encode()}
        colleague.set_input_files("#review-file", file)
        expect(colleague.locator("#decided")).to_contain_text(answer)
    expect(colleague.locator(".decide [aria-pressed=true]")).to_have_count(3)


def test_the_keyboard_crosses_pages_and_stops_at_the_last_finding(visit, run):
    page = visit(run.report)
    page.click("#flagged a")
    page.keyboard.type("j" * 30)
    expect(page.locator(":focus")).to_have_attribute("data-id", "s11:bottle")
    page.keyboard.type("k" * 4)
    expect(page.locator(":focus")).to_have_attribute("data-id", "s9:bottle")


def test_the_map_shows_a_thumbnail_by_pointer_and_by_keyboard(visit, run):
    page = visit(run.report)
    page.locator(".plot use[href='#mark-passed']").first.hover()
    expect(page.locator(".tip")).to_contain_text("A Zebra")
    expect(page.locator(".tip img")).to_be_visible()
    page.click("#map .legend button[value='0']")
    expect(page.locator(".faded")).to_have_count(10)
    page.locator(".plot svg").press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text("“bottle” in images with a kitchen")


def test_marks_fall_on_the_right_words_after_emoji_and_where_claims_overlap(visit, tmp_path):
    rows = [row(0, "🐈🐈 A red bottle by a 🚪.", ["red", "🚪"], ["bottle"], ["p-bottle"])]
    rows += [row(1, "A big red bus.", ["big red bus", "red"])]
    page = visit(write_report(make_run(tmp_path, rows)))
    expect(page.locator(".row mark")).to_have_text(["red", "bottle", "🚪", "big red bus"])


def test_markup_in_captions_names_and_replies_stays_text(visit, tmp_path):
    sample, claims = row(0, f"A bottle {MARKUP}\u202e", [MARKUP, "bottle"], id=MARKUP, image=MARKUP)
    claims[0]["reason"] = MARKUP
    words = dict.fromkeys(("id", "claim", "trigger", "summary", "reason"), MARKUP)
    fields = {
        "rows": [(sample, claims), row(1, "", status="unscored", reason=MARKUP)],
        "patterns": [{**BOTTLE, **words, "trigger_terms": [MARKUP * 2], "examples": [MARKUP]}],
        "notes": [{"code": "x", "text": f"`{MARKUP}` {MARKUP}"}],
        "dataset": {"data": [MARKUP], "layout": MARKUP, "problems": [MARKUP]},
        "settings": {MARKUP: MARKUP},
        "models": {"judge": {"spec": MARKUP, "sends_to": MARKUP}},
    }
    asked = {"sample_id": MARKUP, "image_key": digest(picture(MARKUP)), "concept": MARKUP}
    asked |= {"kind": "object", "purpose": "sample", "reason": MARKUP}
    a, b = (
        make_run(tmp_path / f"<b>{yes}", answers=[{**asked, "probability": yes}], **fields)
        for yes in (0.0, 1.0)
    )
    (tmp_path / "compare.html").write_text(comparison_page(compare(a, b), a, b), "utf-8")
    table = Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)
    failure = Failure(MARKUP, [Image.new("RGBA", (9, 9))], [(MARKUP, MARKUP)])
    (tmp_path / "bench.html").write_text(
        results_page(MARKUP, [MARKUP], [table], [failure]), "utf-8"
    )

    for path, places in (
        (write_report(a), [".caption", ".source", ".finding .hint", "#notes", "figcaption"]),
        (tmp_path / "compare.html", ["#patterns h3", "#disagreements dd"]),
        (tmp_path / "bench.html", ["h1", "td", "dd"]),
    ):
        page = visit(path)
        for place in places:
            expect(page.locator(place).filter(has_text=MARKUP).first).to_be_visible()
        assert page.evaluate("window.ran") is None
        assert "\u202e" not in page.inner_text("body")
        assert page.locator("img:not([src^='data:'], dialog img)").count() == 0


def test_it_fits_a_phone_and_prints_in_light_colours(visit, tmp_path):
    rows = [row(0, "a" * 300, ["a" * 200], id="b" * 200)]
    path = write_report(make_run(tmp_path, rows))
    page = visit(path, viewport={"width": 340, "height": 700}, color_scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 25)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    expect(page.locator("#search")).to_be_hidden()


def test_the_findings_show_without_a_script(visit, run):
    page = visit(run.report, java_script_enabled=False)
    expect(page.locator("#pattern-p-bottle img").first).to_be_visible()
    expect(page.locator("#download")).to_be_hidden()
