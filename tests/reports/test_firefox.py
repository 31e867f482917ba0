"""Saved reviews and downloads from file:// in Firefox, whose rules for local files are its own.

Playwright drives only its own build of Firefox, so this uses Mozilla's Marionette client.
"""

import json
import shutil
import socket
from pathlib import Path

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from capcheck.decisions.gate.rules import gate
from tests.reports.pages import review_of

PREFERENCES = {
    # Marionette turns Firefox's background services off. With no DNS, none could reach out anyway.
    "network.dns.disabled": True,
    # As users have it.
    "security.fileuri.strict_origin_policy": True,
    # Download into browser.download.dir, and open no panel that would take the keys.
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("no Firefox on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = Marionette(
        bin=str(Path(program).resolve()),
        app="fxdesktop",
        port=port,
        headless=True,
        workspace=str(tmp_path),
        gecko_log=str(tmp_path / "firefox.log"),
        prefs={**PREFERENCES, "browser.download.dir": str(tmp_path)},
    )
    try:
        client.start_session({"strictFileInteractability": False})
        yield client
    finally:
        client.cleanup()


def test_a_review_outlives_the_browser_and_downloads(firefox, run, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def press(keys):
        firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()

    def wait_until(condition):
        Wait(firefox, timeout=30).until(lambda _: condition())

    firefox.navigate(run.report.as_uri())
    find("#claims a").click()
    find("#search").send_keys("bottles" + Keys.ESCAPE)
    press("jwjjw")
    firefox.refresh()
    assert find("#search").get_property("value") == "bottles"
    assert find("#found").text == "1 to 10 of 12 captions with “bottle” flagged"
    assert find("mark.hit").text == "bottle"
    firefox.go_back()
    wait_until(lambda: find("#search").get_property("value") == "")

    firefox.restart(in_app=True)
    firefox.navigate(run.report.as_uri())
    assert find("#decided").text == "2 decisions"

    theirs = tmp_path / "theirs.json"
    theirs.write_text(json.dumps(review_of(("sample", "s0", "right"), ("sample", "?", "right"))))
    find("#review-file").send_keys(str(theirs))
    wait_until(lambda: "It replaced 1 of yours" in find("#notice").text)
    press("u")

    find("#download").click()
    saved = tmp_path / "review.json"
    wait_until(lambda: saved.exists() and saved.read_text().endswith("}"))
    assert json.loads(saved.read_text()) == review_of(
        ("sample", "s0", "wrong"), ("claim", "s1:bottle", "wrong")
    )
    rules = {rule.name: rule for rule in gate(run, review=saved).rules}
    assert rules["flagged_share"].value == 10 / 23
