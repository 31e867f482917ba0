"""Finding captions on the page: search, filters and the address."""

from playwright.sync_api import expect

from capcheck.reports.html import write_report
from tests.reports.made import make_run, row
from tests.reports.pages import listed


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


def test_search_finds_whole_words_and_plurals_and_highlights_them(visit, tmp_path):
    captions = [
        "A cat is located by the port.",
        "An airplane is located in a category of its own.",
        "Two Cats, three puppies, knives and a bus.",
        "Women carry boxes past a child's car.",
        "She cares for a hot dog.",
        "A dog in hot weather, at a café (c++).",
        "long_hair, 一只猫在桌子上",
    ]
    rows = [row(n, caption, id=f"cats.csv:{n}") for n, caption in enumerate(captions)]
    reason = "unsupported claim: bottle"
    rows += [row(7, "A red bottle.", ["bottle"], id="cats.csv:7", reason=reason)]
    rows += [row(8, "A boat.", id="cats.csv:8", image="sunset/IMG_000123.jpg")]
    page = visit(write_report(make_run(tmp_path, rows)))
    for search, numbers, hits in (
        ("cat", [0, 2], ["cat", "Cats"]),
        ("airplanes", [1], ["airplane"]),
        ("port", [0], ["port"]),
        ("puppy knife buses", [2], ["puppies", "knives", "bus"]),
        ("woman, box, children", [3], ["Women", "boxes", "child"]),
        ("car", [3], ["car"]),
        ("hot dog", [4, 5], ["hot", "dog", "dog", "hot"]),
        ('"hot dogs"', [4], ["hot dog"]),
        ('"red bottle"', [7], ["red ", "bottle"]),
        ("CAFÉ (c++)", [5], ["café", "(c++)"]),
        ("caf", [], []),
        ("hair 猫", [6], ["hair", "猫"]),
        ("sunset 123", [8], ["sunset", "000123"]),
        ("cats.csv:4", [4], ["cats.csv:4"]),
        ("unsupported", [], []),
    ):
        page.fill("#search", search)
        assert listed(page) == [f"cats.csv:{n}" for n in numbers], search
        assert page.locator("mark.hit").all_text_contents() == hits, search


def test_filters_are_visible_and_follow_the_address(visit, run):
    page = visit(run.report)
    everything = listed(page)
    page.click("#claims a")
    expect(page.locator("#claim")).to_be_in_viewport()
    page.locator("#search").press_sequentially("zebra")
    assert listed(page) == []
    expect(page.locator(".filters .active").locator("input, select")).to_have_count(2)
    expect(page.locator("#claim")).to_have_value("bottle")

    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#found")).to_contain_text("of 12 captions with “bottle” flagged")
    page.go_back()
    expect(page.locator("#claim")).to_have_value("")
    expect(page.locator("#claims")).to_be_in_viewport()
    assert listed(page) == everything

    page.fill("#search", "sinks")
    page.select_option("#sort", "best")
    page.click("#following")
    page.click("nav a[href='#about']")
    expect(page.locator("#rules")).to_be_in_viewport()
    address = page.url
    assert address.endswith("#about?search=sinks&sort=best&page=2")
    for arrive in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        arrive()
        expect(page.locator("#search")).to_have_value("sinks")
        assert listed(page) == ["s2", "s1", "s0"]

    colleague = visit(run.report)
    colleague.goto(address)
    expect(colleague.locator("#rules")).to_be_in_viewport()
    assert listed(colleague) == ["s2", "s1", "s0"]
    colleague.goto(run.report.as_uri() + "#captions?status=odd&sort=constructor&page=-3&x=%")
    expect(colleague.locator("#clear")).to_be_hidden()
    assert listed(colleague) == everything
