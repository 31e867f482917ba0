"""Which claims the search for patterns takes to be in doubt, under the shipped fit."""

from dataclasses import replace

import polars as pl
import pytest

from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.evidence.mentions import searchable
from capcheck.auditor.model_roles import load_models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.settings import Settings
from capcheck.datasets import open_dataset
from capcheck.detectors.encoder import EncoderSource
from capcheck.models.cache import Cache
from capcheck.runs.record import OBSERVATIONS, Calibration
from tests import world


@pytest.mark.usefixtures("toy_models")
@pytest.mark.parametrize(
    ("thing", "salience", "doubted"),
    [("person", 1.5, True), ("person", 3, False), ("sky", 1.5, False)],
)
def test_a_thing_that_is_believed_for_its_name_alone_is_in_doubt(thing, salience, doubted):
    settings = Settings(judge=None)
    with Cache() as cache, open_dataset([(world.draw([]), f"A {thing}.")]) as dataset:
        models = load_models(settings, cache)
        scores = scan(dataset, models.scanner(settings))
    seen = zip(EncoderSource.features, [salience, salience, 1, 1.5, 2, 0.12], strict=True)
    rows = [(scores.claims["claim_id"].item(), "encoder", *one) for one in seen]
    scores = replace(
        scores,
        claims=scores.claims.with_columns(score=pl.lit(salience, pl.Float64)),
        observations=pl.DataFrame(rows, OBSERVATIONS, orient="row"),
    )
    calibration = Calibration(caption=0, claim=0.5, doubt=1.8, source="detector", fitted=True)
    evidence, cut = Evidence(scores, models.profile, calibration), models.profile.cuts.supported
    assert evidence.claims()["p_false"].item() < cut
    assert (searchable(evidence)["p_false"].item() >= cut) == doubted
