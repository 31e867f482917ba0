import pytest

from capcheck.core.findings import Pattern
from capcheck.summarizers.template import template_summary

SEEN = {"images": 9, "showing": 5}
TESTED = {"with_error": SEEN, "without_error": SEEN, "p_value": 0, "share": 0.5}


def triggers(*names):
    return [{"name": name, **TESTED} for name in names]


@pytest.mark.parametrize(
    ("fields", "sentence"),
    [
        (
            {"triggers": triggers("street", "snow", "airport")},
            "When the image shows a street, snow or an airport, captions claim a car that is not "
            "there.",
        ),
        (
            {"triggers": triggers("street"), "everywhere": True, "instead_of": "truck"},
            "Captions claim a car that is not there, especially when the image shows a street. "
            "Some may have mistaken a truck for it.",
        ),
        (
            {"triggers": triggers(None), "everywhere": True},
            "Captions claim a car that is not there, especially in a group of look-alike images.",
        ),
        (
            {"claim": "snowboard", "instead_of": "skis", "status": "suspected"},
            "When the image shows skis, captions may claim a snowboard instead.",
        ),
        (
            {"kind": "absence", "status": "dismissed"},
            "Across the dataset, captions seemed to deny a car that is there.",
        ),
    ],
)
def test_the_sentence_says_no_more_than_was_shown(fields, sentence):
    pattern = Pattern(**{"id": "p", "claim": "car", "status": "confirmed", "rows": 9} | fields)
    assert template_summary(pattern) == sentence
