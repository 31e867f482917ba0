"""Easy questions that show whether a judge's answers are worth using, and how much."""

import math

import numpy as np
import polars as pl

from capcheck.auditor.evidence.questioning import Panel, Query
from capcheck.auditor.images import Images
from capcheck.claims.kinds import columns
from capcheck.claims.kinds.objects import Object
from capcheck.detectors.judge import EVEN_ODDS
from capcheck.profiles.profile import Trust
from capcheck.runs.record import JudgeCheck

MOST_CONTROLS = 20
# The clearest claims are sought among this many that the detector bears out.
CANDIDATES = 200
# The detector chose the controls and may itself be wrong, so one miss is never held against it.
FORGIVEN = 1
MOST_WRONG = 0.2


def check_judge(claims: pl.DataFrame, images: Images, panel: Panel) -> JudgeCheck:
    """Half of the controls ask for a thing that is plainly there, and half for one that is not."""
    claims = claims.filter(pl.col("kind").is_in(list(panel.kinds)))
    present = _clearest(claims, images, panel.left // 2)
    truths = panel.ask([*present, *_strangers(present, images)], "control")
    answers = [(at < len(present), one) for at, one in enumerate(truths) if one is not None]
    wrong = sum(there != (truth >= EVEN_ODDS) for there, truth in answers)
    # A judge that leans to yes clears false claims, and its right answers to the rest hide that.
    yeses = [truth >= EVEN_ODDS for there, truth in answers if not there]
    tallies = (wrong, len(answers)), (sum(yeses), len(yeses))
    failed = any(errors > max(FORGIVEN, MOST_WRONG * asked) for errors, asked in tallies)
    return JudgeCheck(
        status="failed" if failed else "ok" if len(answers) > 2 * FORGIVEN else "untested",
        right=len(answers) - wrong,
        wrong=wrong,
        unanswered=len(truths) - len(answers),
    )


def earned(trust: Trust, check: JudgeCheck) -> Trust:
    """A judge that errs on easy questions cannot be surer of hard ones."""
    if check.wrong <= FORGIVEN:
        return trust
    most = math.log(max(check.right / (check.wrong - FORGIVEN), 1))
    low, high = trust.limits
    return trust.model_copy(update={"limits": (max(low, -most), min(high, most))})


def _clearest(claims: pl.DataFrame, images: Images, count: int) -> list[Query]:
    """Of as many different things as possible, so that one blind spot makes one bad control."""
    sound = (
        claims.filter(columns.is_thing(), pl.col("p_false") < images.profile.cuts.open)
        .sort("position", "concept", "sample_id")
        .head(CANDIDATES)
    )
    concepts = sound["concept"].to_list()
    shown = images.show(sound["position"].to_numpy(), concepts).diagonal()
    clear = sound.with_columns(shown=shown).sort("shown", descending=True, maintain_order=True)
    clear = clear.sort(pl.int_range(pl.len()).over("concept"), maintain_order=True)
    clear = clear.unique("position", keep="first", maintain_order=True)
    return [Query.about(claim) for claim in clear.head(count).iter_rows(named=True)]


def _strangers(controls: list[Query], images: Images) -> list[Query]:
    """For each control's image, a thing that it surely lacks: another control's if possible."""
    words = [*(query.concept for query in controls), *images.profile.vocabulary]
    shown = images.show(np.array([query.position for query in controls], int), words)
    strangers = []
    for query, row in zip(controls, shown, strict=True):
        least = row[: len(controls)].argmin()
        least = least if row[least] <= images.profile.triggers.surely_absent else row.argmin()
        strangers.append(Query(query.position, words[least], Object.name, None, query.sample_id))
    return strangers
