"""The pages in a real browser."""

from PIL import Image
from playwright.sync_api import expect

from capcheck.core.text import digest
from capcheck.decisions.compare.comparison import compare
from capcheck.reports import selection
from capcheck.reports.comparison_page import comparison_page
from capcheck.reports.html import write_report
from capcheck.reports.results import results_page
from capcheck.reports.tables import Failure, Table
from tests.reports.made import BOTTLE, make_run, picture, row
from tests.reports.pages import listed

MARKUP = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>\"'<!--{{7*7}}"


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


def test_the_map_shows_a_thumbnail_by_pointer_and_by_keyboard(visit, run):
    page = visit(run.report)
    page.locator(".plot use[href='#mark-passed']").first.hover()
    expect(page.locator(".tip")).to_contain_text("A Zebra")
    expect(page.locator(".tip img")).to_be_visible()
    page.click("#map .legend button[value='0']")
    expect(page.locator(".faded")).to_have_count(10)
    page.locator(".plot svg").press("ArrowRight")
    expect(page.locator(".tip")).to_contain_text("“bottle” in images with a kitchen")


def test_the_map_marks_each_pattern_of_an_image_and_opens_its_captions(visit, tmp_path):
    patterns = [BOTTLE, {**BOTTLE, "id": "p-cup", "claim": "cup"}]
    rows = [row(n, "A zebra.") for n in range(20)]
    rows += [
        row(20, "A bottle and a cup.", ["bottle", "cup"], patterns=["p-bottle", "p-cup"]),
        row(21, "A bottle.", ["bottle"], patterns=["p-bottle"]),
        row(22, "A cup.", ["cup"], patterns=["p-cup"], image="21.png"),
    ]
    page = visit(write_report(make_run(tmp_path, rows, patterns=patterns)))
    page.click("#map .legend button[value='1']")
    expect(page.locator(".plot use[href='#mark-0']")).to_have_count(2)
    cups = page.locator(".plot use[href='#mark-1']:not(.faded)")
    expect(cups).to_have_count(2)
    last = max(cups.all(), key=lambda mark: int(mark.get_attribute("x")))
    last.hover()
    expect(page.locator(".tip b")).to_contain_text(["“bottle”", "“cup”"])
    last.click()
    assert listed(page) == ["s21", "s22"]
    expect(page.locator(".caption").first).to_be_in_viewport()
    expect(page.locator("#found")).to_contain_text("of the image chosen on the map")

    page.go_back()
    expect(page.locator(".plot")).to_be_in_viewport()
    page.locator(".plot svg").press("ArrowRight")
    page.keyboard.press("Enter")
    assert listed(page) == ["s20"]


def test_the_map_opens_a_caption_that_the_browser_has_no_room_for(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "MOST_ROWS", 2)
    caption = "A zebra. " * 30 + "The end."
    rows = [row(n, caption) for n in range(20)]
    rows += [row(n, "A bottle.", ["bottle"]) for n in (20, 21)]
    run = make_run(tmp_path, rows, patterns=[])
    page = visit(write_report(run), has_touch=True)
    mark = page.locator(".plot use[href='#mark-passed'][x='16']")
    mark.tap()
    expect(page.locator(".tip")).to_be_visible()
    expect(page.locator("dialog")).to_be_hidden()
    mark.tap()
    expect(page.locator("dialog .caption")).to_have_text(caption)
    expect(page.locator("dialog")).to_contain_text("s0 is not among")


def test_a_picture_with_a_long_caption_enlarges_from_the_top(visit, tmp_path):
    page = visit(write_report(make_run(tmp_path, [row(0, "A zebra grazes. " * 200)])))
    for _ in range(2):
        page.click(".row .zoom")
        assert page.locator("dialog").evaluate("d => d.scrollHeight > d.clientHeight")
        expect(page.locator("dialog img")).to_be_in_viewport(ratio=1)
        page.locator("dialog").evaluate("d => d.scrollTop = d.scrollHeight")
        page.click("dialog button")


def test_each_claim_shows_its_evidence(visit, tmp_path):
    caption = "A cat, a bottle, a cup, a dog, a fork and a sink."
    sample, claims = row(0, caption, ["cat"], ["bottle", "cup", "dog", "fork", "sink"])
    cat, bottle, cup, dog, fork, sink = claims
    cat |= {"score": 0.01, "judge": 0.85, "reason": "the detector finds no sign of it"}
    bottle |= {"score": 0.25, "patterns": ["p-bottle"]}
    cup |= {"score": 0.5, "judge": 0.9}
    dog |= {"score": 0.5, "judge": 0.04}
    fork["score"] = sink["score"] = 0.5
    asked = [{"sample_id": "s0", "concept": name, "purpose": "sample"} for name in ("cup", "fork")]
    page = visit(write_report(make_run(tmp_path, [(sample, claims)], asked)))
    expect(page.locator(".row mark")).to_have_text(["cat", "bottle", "cup", "dog", "fork"])
    accepted, drawn = "Detector: accepts it (score 0.5)", "Drawn at random for the judge"
    shown = page.locator(".finding[data-type=claim]").all()
    assert [finding.locator("li").all_text_contents() for finding in shown] == [
        [
            "The detector finds no sign of it",
            "Detector: rejects it (score 0.01)",
            "Judge disagrees: 85% sure that it is true",
        ],
        ["Detector: doubts it (score 0.25)", "In the pattern “bottle” in images with a kitchen"],
        [accepted, "Judge: 90% sure that it is true", drawn],
        [accepted, "Judge disagrees: 96% sure that it is false"],
        [accepted, "Judge: gave no answer", drawn],
    ]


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
