"""The steps of an audit that need no dataset: each pair's result depends on that pair alone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from threadpoolctl import ThreadpoolController

from capcheck.auditor.evidence import verdicts
from capcheck.auditor.evidence.calibration import calibrate, checks_reports, on_one_scale
from capcheck.auditor.evidence.cascade import Pictures, look_again, observe, open_claims
from capcheck.auditor.evidence.fusion import Evidence
from capcheck.auditor.model_roles import load_models
from capcheck.auditor.scan.local_engine import scan
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.settings import Settings
from capcheck.claims.repair.cleaning import Cleaner
from capcheck.claims.repair.mentions import Mention
from capcheck.core.errors import CapcheckError
from capcheck.core.forks import when_gone
from capcheck.core.types import Picture, Sample
from capcheck.datasets import open_dataset
from capcheck.datasets.images import picture_of
from capcheck.models.cache import Cache
from capcheck.runs.record import UNSEEN, Calibration
from capcheck.runs.result import CheckedClaim, Result

_CLAIM_FIELDS = [one.name for one in fields(CheckedClaim)]


class PairAudit:
    """Holds the models. Call it with samples, from one thread at a time."""

    def __init__(
        self,
        settings: Settings,
        second_looks: bool = True,
        cut_above: float | None = None,
        keep_tags: int = 0,
        calibration: Calibration | None = None,
    ) -> None:
        self.cache = Cache()
        when_gone(self, self.cache.close)
        self.models = load_models(replace(settings, summarizer="template"), self.cache)
        self.scanner = self.models.scanner(settings)
        self.calibration = calibration or self._calibrate(settings)
        self._looks = self.models.second_looks if second_looks else []
        self._cut_above = cut_above or self.models.profile.cuts.repair
        self._pools = ThreadpoolController()
        self._cleaner = Cleaner(settings.ignore, keep_tags)

    def __call__(self, samples: Sequence[Sample]) -> list[Result]:
        # These products are tiny, and the threads that BLAS wakes for one spin long after it.
        with self._pools.limit(limits=1, user_api="blas"):
            scores = self.scanner.score(samples)
        scores = on_one_scale(scores, self.scanner.detector, self.calibration)
        results = self._results(self._decide(scores, samples))
        if not checks_reports(self.scanner.detector, self.calibration):
            styles = zip(results, scores.samples["style"], strict=True)
            results = [_unchecked(one) if style == "report" else one for one, style in styles]
        self.cache.keep_to_cap()  # A stream may never end.
        return results

    def _calibrate(self, settings: Settings) -> Calibration:
        trusted = None
        if settings.trusted is not None:
            with open_dataset(settings.trusted) as pairs:
                trusted = scan(pairs, self.scanner)
        elif not self.scanner.detector.thresholds:
            raise CapcheckError(
                "This encoder or detector has no thresholds of its own, and single pairs cannot "
                "calibrate it. Give some correct pairs as `trusted`, or a `profile` fitted to it."
            )
        calibration = calibrate(self.scanner, [], trusted)
        return calibration.overridden(settings.caption_threshold, settings.claim_threshold)

    def _decide(self, scores: Scores, samples: Sequence[Sample]) -> Scores:
        # Each pair's image counts as its own, so that no result depends on the rest of its batch.
        apart = replace(scores, samples=scores.samples.with_columns(image_key="id"))
        evidence = Evidence(apart, self.models.profile, self.calibration)
        by_id = {sample.id: sample for sample in samples}

        def pictures(keys: Sequence[str]) -> list[Picture]:
            return [picture_of(by_id[key].read()) for key in keys]

        for source in self._looks:
            look_again(evidence, source, pictures)
        self._ask_judge(evidence, pictures)
        return verdicts.decide(scores, evidence, evidence.claims())

    def _ask_judge(self, evidence: Evidence, pictures: Pictures) -> None:
        """What an audit asks when it has no limit on questions."""
        if judge := self.models.judge:
            kinds = evidence.heeded_kinds(judge.name, judge.trust) & set(judge.kinds)
            asked = open_claims(evidence, evidence.claims(), kinds, not judge.trust.fitted)
            seen = observe(judge, asked, asked["image_key"].to_list(), pictures)
            evidence.add(judge.name, seen, judge.trust)

    def _results(self, decided: Scores) -> list[Result]:
        claims = defaultdict(list)
        for row in decided.claims.iter_rows(named=True):
            claims[row["sample_id"]].append(CheckedClaim(*(row[name] for name in _CLAIM_FIELDS)))
        return [
            Result(
                **{name: row[name] for name in ("caption", "status", "reason", "score", "p_false")},
                defects=row["defects"] or [],
                claims=claims[row["id"]],
                repaired=self._repaired(row, claims[row["id"]]),
            )
            for row in decided.samples.iter_rows(named=True)
        ]

    def _repaired(self, row: dict[str, Any], claims: list[CheckedClaim]) -> str | None:
        is_checked = UNSEEN not in (row["reason"] or "") and (
            row["style"] != "foreign" or row["p_false"] is not None
        )
        fits = row["score"] is not None and row["score"] >= self.calibration.caption
        if not (is_checked and fits) and row["style"] != "subject":
            return None
        # A row that passed is never lost for want of a clean cut.
        needed = self.models.profile.cuts.unsupported if row["status"] == "flagged" else math.inf
        choices = [
            [
                Mention(one.start, one.end, one.kind, one.concept, (one.p_false or 0) >= cut)
                for one in claims
            ]
            for cut in (self._cut_above, max(self._cut_above, needed))
        ]
        cleaned = self._cleaner.clean(row["caption"], row["style"], bool(row["defects"]), choices)
        return cleaned.caption if cleaned else None


def _unchecked(result: Result) -> Result:
    if result.score is None:
        return result
    claims = [replace(one, verdict="unchecked", p_false=None, reason=None) for one in result.claims]
    unscored = replace(result, status="unscored", reason=verdicts.CANNOT_CHECK, p_false=None)
    return replace(unscored, claims=claims, repaired=None)
