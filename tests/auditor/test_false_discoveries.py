"""The false discovery rate of confirmation, simulated with models that share their blind spots.

Nothing here follows the posterior's own model. Each claim has one look, which every model sees
through noise of its own. So a small thing escapes them all, and a likely one fools them all.
"""

import os
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.patterns.confirm import _bar, confirm
from capcheck.auditor.patterns.docket import Docket
from capcheck.auditor.patterns.extent import PRESENT_CONTROLS, Controls
from capcheck.auditor.patterns.groups import Group
from capcheck.auditor.patterns.trial import Trial
from capcheck.claims.kinds import kind_of
from capcheck.profiles.errors import Hidden, measure_errors
from capcheck.profiles.profile import default_profile
from capcheck.stats.association import sigmoid
from capcheck.stats.false_rates import FALSE_DISCOVERY_RATE

IMAGES, THINGS, FLOOR = 400, 12, 0.25
DATASETS = int(os.environ.get("SIMULATED_DATASETS", "15"))


def claims_of(thing, invented, rng):
    """Captions name the thing wherever it is, however small, and in `invented` other images."""
    shown = min(int(rng.lognormal(np.log(20), 0.7)), IMAGES // 2) + 1
    false = rng.permutation(count := shown + invented) < invented
    size, likeliness, *biases = rng.normal(0, (1, 0.5, 0.3, 0.3, 0.3))
    look = np.where(false, likeliness - 2, size + 1) + rng.normal(0, 1.2, count)
    detector, judge, finder = (look[:, None] + rng.normal(biases, (0.7, 1, 1), (count, 3))).T
    return pl.DataFrame(
        {
            "unit": np.arange(count),
            "false": false,
            "p_false": sigmoid(-1 - detector),
            "answer": sigmoid(1.5 * judge),
            "reweighed": sigmoid(0.75 * (judge + finder)),
        }
    ).with_columns(
        concept=pl.lit(str(thing)),
        kind=pl.lit("object"),
        position="unit",
        sample_id="unit",
        subject=None,
        value=None,
        unseen=False,
    )


@pytest.fixture(scope="module")
def rates():
    """Measured as a profile's are, on other things than those that are then audited."""
    rng = np.random.default_rng(0)
    claims = pl.concat(claims_of(thing, 30, rng) for thing in range(60))
    return [measured(claims.with_columns(answer=name)) for name in ("answer", "reweighed")]


def measured(claims):
    unseen = claims.filter(~pl.col("false"), pl.col("p_false") >= 0.2, pl.col("answer") < 0.5)
    share = len(unseen) / (60 * IMAGES)
    hidden = Hidden(anywhere=share, with_trigger=share)
    return measure_errors(claims).model_copy(update={"hidden": hidden})


class Third:
    def __init__(self, rates, things):
        self.errors, self.things, self.takes = rates, things, lambda extent: True

    def reweigh(self, queries, truths):
        return [self.things[one.concept]["reweighed"][one.position] for one in queries]


class Judge:
    name, firm_below, left, stratified = "judge", 0.5, 10**6, True

    def __init__(self, rates, things):
        self.cost, self.errors, self.things = (lambda group: 1), (lambda group: rates), things

    def controls(self, extent):
        """As in an audit, the images in which the detector sees the thing best, if it does."""
        seen = self.things[extent.candidate.group.claim].filter(pl.col("p_false") < 0.2)
        clearest = seen.sort("p_false").head(PRESENT_CONTROLS)
        return Controls([Query.about(one) for one in clearest.iter_rows(named=True)], 0, [])

    def testify(self, queries, purpose, patterns):
        return [self.things[one.concept]["answer"][one.position] for one in queries]


def audit(rates, erring, finder, rng):
    """For each thing, the share of its claims that are false, and whether it was confirmed."""
    invented = rng.integers(60, size=THINGS) * (rng.random(THINGS) < erring)
    things = {str(at): claims_of(at, count, rng) for at, count in enumerate(invented)}
    groups = [Group(name, kind_of("object"), None, None, own) for name, own in things.items()]
    images = SimpleNamespace(units=np.arange(IMAGES), vectors=np.zeros((IMAGES, 1)))
    third = Third(rates[1], things) if finder else None
    docket, trials = Docket(groups, [Judge(rates[0], things)], images, FLOOR, third), []
    for group in groups:
        whole = SimpleNamespace(group=group, rival=None, everywhere=True)
        extent = SimpleNamespace(
            candidate=whole, mentions=group.mentions, images=IMAGES, sightings=1
        )
        trials.append(Trial(extent, docket))
        trials[-1].weigh()
    confirm(trials)
    return [(one.firsts["false"].mean(), one.status == "confirmed") for one in trials]


def confidence_in_few_kites(believed, sightings):
    rates = default_profile().judge.errors["object"]
    doubts = np.array([0.6] * 14 + [0.05] * believed)
    claims = claims_of("kite", 30, np.random.default_rng(0)).head(len(doubts))
    group = Group("kite", kind_of("object"), None, None, claims.with_columns(p_false=doubts))
    images = SimpleNamespace(units=np.arange(2000), vectors=np.zeros((2000, 1)))
    docket = Docket([group], [Judge(rates, {})], images, FLOOR)
    docket.answers[group] = dict(enumerate([0.002, 0.005, 0.02, 0.005, 0.002, 0.1, 0.005] * 2))
    narrow = SimpleNamespace(group=group, rival=None, everywhere=False)
    rows = group.mentions.head(14)
    extent = SimpleNamespace(candidate=narrow, mentions=rows, images=100, sightings=sightings)
    (trial := Trial(extent, docket)).weigh()
    return trial.confidence


def test_a_thing_hides_less_where_the_detector_never_sees_it_but_only_if_it_knows_the_word():
    def doubt(believed, sightings):
        return 1 - confidence_in_few_kites(believed, sightings)

    assert 1.5 * doubt(5, 0.01) < doubt(5, 1)
    assert doubt(0, 0.01) == pytest.approx(doubt(0, 0.2), rel=0.2)


@pytest.mark.parametrize(("erring", "finder"), [(0, True), (0.5, True), (0.5, False)])
def test_few_confirmed_patterns_are_false_and_most_gross_errors_are_found(rates, erring, finder):
    rng = np.random.default_rng(1)
    shares, confirmed = np.array([audit(rates, erring, finder, rng) for _ in range(DATASETS)]).T
    wrong = (confirmed * (shares <= FLOOR)).sum(axis=0) / confirmed.sum(axis=0).clip(1)
    error = wrong.std() / np.sqrt(DATASETS)
    print(f"False discovery rate {wrong.mean():.1%}, with a standard error of {error:.1%}")
    assert wrong.mean() - 2 * error <= FALSE_DISCOVERY_RATE
    assert not erring or confirmed[shares > 0.7].mean() > 0.7


@pytest.mark.parametrize(
    ("claims", "confirmed"),
    [
        ([[0.94]], []),
        ([[0.99], [0.92]], [0.99, 0.92]),
        ([[0.99], [0.99], [0.99], [0.89]], [0.99] * 3),
        ([[0.99, 0.93], [0.91]], [0.99]),
    ],
)
def test_sure_findings_make_up_for_nearly_sure_ones_alone(claims, confirmed):
    sound = {"borne_out": True, "sees_it": True, "yields": False}
    trials = [
        SimpleNamespace(group=group, confidence=confidence, **sound)
        for group, own in enumerate(claims)
        for confidence in own
    ]
    assert [one.confidence for one in trials if one.confidence >= _bar(trials)] == confirmed
