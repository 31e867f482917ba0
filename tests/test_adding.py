"""A new source or kind of claim is one class and one registration, as docs/contributing.md says."""

import re

import capcheck
from capcheck.claims.kinds import KINDS, Kind
from capcheck.core.types import Claim
from capcheck.detectors.registry import DETECTORS
from capcheck.detectors.source import SCORE, Cost, Observation, Source
from tests import world


class Hashtag(Kind):
    name = "hashtag"

    def find(self, caption, parsed):
        for match in re.finditer(r"#(\w+)ish", caption):
            yield Claim(match[0], *match.span(), match[1], self.name)

    def error(self, concept):
        return f"end in a false #{concept}ish"


class Pixels(Source):
    name = "pixels"
    cost = Cost.LOOKUP
    kinds = ("hashtag",)
    thresholds = capcheck.Thresholds(caption=0.1, claim=0.2, doubt=0.5)

    def __init__(self, tools):
        pass

    def observe(self, items):
        for index, item in enumerate(items):
            seen = world.seen_in(item.picture.load())
            yield Observation(index, None, SCORE, len(seen & set(world.named_in(item.caption))))
            for number, claim in enumerate(item.parsed.claims):
                if claim.kind in self.kinds:
                    yield Observation(index, number, SCORE, float(claim.concept in seen))


def test_a_new_source_finds_a_pattern_of_a_new_kind(toy_models, cli, monkeypatch, tmp_path):
    monkeypatch.setitem(KINDS, "hashtag", Hashtag())
    monkeypatch.setitem(DETECTORS, "pixels", Pixels)
    pairs = [
        (png, f"{text} #{'bottle' if 'kitchen' in text else world.named_in(text)[0]}ish")
        for png, text in world.make_pairs(80)[0]
    ]
    table = world.write_pairs(tmp_path / "data", pairs)

    result = cli("audit", table, "-o", tmp_path / "run", "--detector", "pixels")
    assert result.exit_code == 0, result.output
    run = capcheck.load(tmp_path / "run")
    assert [found.summary for found in run.confirmed] == [
        "When the image shows a kitchen, captions end in a false #bottleish."
    ]
    assert run.claims.filter(verdict="unsupported")["text"].to_list() == ["#bottleish"] * 20

    cleaned = capcheck.export(run, tmp_path / "clean", repair=True)
    assert cleaned.repaired == 20
    assert "kitchen. #" not in (tmp_path / "clean/pairs.jsonl").read_text()
