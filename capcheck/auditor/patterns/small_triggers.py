"""The encoder sees a kitchen better than the bottle in it. A judge that sees both tells which."""

from dataclasses import replace

import numpy as np

from capcheck.auditor.evidence.questioning import Query
from capcheck.auditor.images import Images
from capcheck.auditor.patterns.propose import Candidate
from capcheck.auditor.patterns.trial import Trial
from capcheck.auditor.patterns.triggers import Trigger
from capcheck.auditor.patterns.witnesses import JudgeWitness
from capcheck.claims.kinds.objects import Object
from capcheck.detectors.judge import EVEN_ODDS

IMAGES_ASKED = 12
# A name goes if the judge's measured misses would give so many noes this seldom.
SIGNIFICANCE = 0.05


def settle_names(trial: Trial, images: Images) -> Candidate | None:
    """The candidate without those names of its first trigger that many of its errors lack.

    None if none goes, or all. A judge is not asked if even noes alone could be its own misses.
    """
    from scipy.stats import binom

    candidate, judge = trial.extent.candidate, trial.witness
    if not (isinstance(judge, JudgeWitness) and trial.group.kind.is_thing and candidate.triggers):
        return None
    names, contrast, errors = candidate.triggers[0].names, candidate.contrast, trial.errors
    shown = np.any([name.has for name in names], axis=0)
    units = contrast.units[contrast.cases & shown][:IMAGES_ASKED].tolist()
    missed = sum(errors.true.answers[-1][errors.first_no :])
    if (
        len(names) < 2
        or missed ** len(units) > SIGNIFICANCE
        or len(names) * len(units) > judge.left
    ):
        return None
    ids = images.table["sample_id"]
    queries = [Query(at, name.term, Object.name, None, ids[at]) for at in units for name in names]
    truths = np.array(judge.testify(queries, "trigger", [""] * len(queries)), float)
    noes = (truths < min(judge.firm_below, EVEN_ODDS)).reshape(len(units), -1).sum(axis=0)
    yeses = (truths >= EVEN_ODDS).reshape(len(units), -1).sum(axis=0)
    lacking = binom.sf(noes - 1, len(units), missed) <= SIGNIFICANCE
    if not (lacking.any() and (2 * yeses[~lacking] > len(units)).any()):
        return None
    kept = Trigger([name for name, goes in zip(names, lacking, strict=True) if not goes])
    return replace(candidate, triggers=[kept, *candidate.triggers[1:]])
