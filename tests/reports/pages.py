"""What a reader does on a page."""

import json

from tests.reports.made import CREATED


def listed(page):
    return page.locator(".row .source span[title]").all_text_contents()


def download(page, path):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path)
    return json.loads(path.read_text())


def review_of(*decisions, run=CREATED):
    entries = [dict(zip(("type", "id", "decision"), each, strict=True)) for each in decisions]
    return {"format": 1, "run": run, "decisions": entries}


def load(page, review):
    text = review if isinstance(review, str) else json.dumps(review)
    file = {"name": "theirs.json", "mimeType": "application/json", "buffer": text.encode()}
    page.set_input_files("#review-file", file)
    page.wait_for_function("() => !document.querySelector('#review-file').value")
