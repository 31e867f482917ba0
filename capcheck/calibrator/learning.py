"""A calibration, from trusted images to a profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from capcheck.auditor.duplicates import near_duplicates
from capcheck.auditor.evidence.calibration import MIN_TRUSTED_PAIRS, TRUSTED_QUANTILES
from capcheck.calibrator import judge as judging
from capcheck.calibrator.encoder import Space, fit_by_name, fit_domain, fit_probe
from capcheck.calibrator.mismatches import Case, cases_by_kind, scored
from capcheck.calibrator.seeing import Scored, Trial, decide, keeps_probe, needed_among_alike
from capcheck.calibrator.trusted import Known, Trusted
from capcheck.calibrator.truth import MIN_UNITS, Truth
from capcheck.claims.kinds import kind_of
from capcheck.claims.kinds.objects import Object
from capcheck.claims.lexicon import everyday_words
from capcheck.core.errors import CapcheckError
from capcheck.core.progress import track
from capcheck.core.text import digest
from capcheck.core.types import Claim, Thresholds
from capcheck.detectors.adapters import JudgeSource
from capcheck.detectors.encoder import EncoderSource, whole_score
from capcheck.detectors.passages import passages
from capcheck.detectors.probes import Names, read
from capcheck.detectors.protocols import Item, Judge
from capcheck.detectors.salience import Salience
from capcheck.detectors.scale import with_copies, with_scale
from capcheck.detectors.source import SCORE
from capcheck.models.encoder import Encoder
from capcheck.profiles.errors import ErrorRates
from capcheck.profiles.fusion import FIRST, Fusion, Photos, Step
from capcheck.profiles.profile import Profile, Reading
from capcheck.profiles.sight import Concept, Linear, Measure, Probe, Rest, Sight
from capcheck.profiles.unfitted import unfitted_profile

MOST_PROBES = 300
MOST_CAPTIONS, SCALE_IMAGES = 400, 512
# A word must recur to be the domain's. A spread needs many, so everyday ones fill a short list.
FEWEST_WORDS, MOST_WORDS = 200, 640
IMAGES_PER_STEP = 64
LOWEST_COSINE = -1.0

Key = TypeVar("Key")


@dataclass(frozen=True)
class Options:
    name: str
    held_out_by: str | None
    false_share: float
    judge_budget: int
    seed: int


def learn(trusted: Trusted, encoder: Encoder, judge: Judge | None, options: Options) -> Profile:
    study = _Study(trusted, encoder, options)
    study.measure_encoder()
    if judge is not None:
        study.measure_judge(JudgeSource(judge, study.profile))
    return study.result()


class _Study:
    def __init__(self, trusted: Trusted, encoder: Encoder, options: Options) -> None:
        self.options, self.rng = options, np.random.default_rng(options.seed)
        self.known, self.views = _embed(trusted, encoder, options.seed)
        blank = unfitted_profile(encoder.info.spec)
        copies = near_duplicates(self.views[:, 0], with_copies(blank, self.views).encoder)
        self.units = _units(self.known, copies, options.held_out_by)
        self.truth = Truth(self.known, self.units, self.views[:, 0])
        blank = blank.model_copy(update={"vocabulary": _vocabulary(self.truth)})
        self.profile = with_scale(Salience(encoder, blank), self.views[:SCALE_IMAGES])
        self.salience = Salience(encoder, self.profile)
        self.standardized = self.salience.standardize(self.views)
        regions = self.standardized[:, 1:] if self.views.shape[1] > 1 else self.standardized
        means = [self.standardized[:, 0].mean(axis=0), regions.mean(axis=(0, 1))]
        self.usual = np.array(means, float).round(3)
        self.names = Names(self.salience, self.usual)
        every = [self.truth.examples(at) for at in range(len(self.truth.claims))]
        self.cases = cases_by_kind(self.truth, every, self.rng)
        measurable = [
            (self.truth.claims[at], own)
            for at, own in enumerate(every)
            if self.truth.is_measurable(at, own.images[~own.shown])
        ]
        self.examples = dict(measurable[:MOST_PROBES])
        if not (self.cases or self.examples):
            raise CapcheckError(
                "The data holds too few claims or labels to learn from. Claims are found in "
                "English captions; `capcheck audit --dry-run` shows how the data is read."
            )
        self.by_name: dict[str, Linear] = {}
        self.probes: dict[Claim, Probe] = {}
        self.by_judge: tuple[dict[Claim, Measure], dict[str, Measure]] = {}, {}
        self.judge: str | None = None
        self._evidence: dict[tuple[int, Claim], float] = {}
        """The encoder's held-out evidence, for the claims that it sees."""

    def measure_encoder(self) -> None:
        kinds, concepts = {}, {}
        with track("Fitting", len(self.cases) + len(self.examples)) as advance:
            for kind, cases in self.cases.items():
                fitted = fit_by_name(cases, self.names, self.standardized, self.units)
                self.by_name[kind], kinds[kind] = fitted
                advance(1)
            space, cut = Space.of(self.views[:, 0]), _logit(self.options.false_share)
            for claim, own in self.examples.items():
                by_name = np.zeros(len(self.known))
                if claim.kind in self.by_name:
                    measures = self.names.measure(self.standardized, claim)
                    by_name = read(self.by_name[claim.kind], measures)
                self.probes[claim], concepts[claim] = fit_probe(
                    own, space, by_name, self.units, cut
                )
                advance(1)
        self.by_encoder = self._decide(concepts, kinds)
        for kind, held in kinds.items():
            if self.by_encoder[1][kind].verdict == "seen":
                places = ((one.image, one.claim) for one in self.cases[kind])
                self._evidence.update(zip(places, held.scores.tolist(), strict=True))
        for claim, held in concepts.items():
            evidence = held.scores * (self.by_encoder[0][claim].verdict == "seen")
            places = ((image, claim) for image in self.examples[claim].images.tolist())
            self._evidence.update(zip(places, evidence.tolist(), strict=True))

    def measure_judge(self, judge: JudgeSource) -> None:
        plan = judging.plan_questions(
            {claim: own for claim, own in self.examples.items() if claim.kind in judge.kinds},
            {kind: own for kind, own in self.cases.items() if kind in judge.kinds},
            self.units,
            self.options.judge_budget,
            self.rng,
        )
        answers = judging.ask(judge, plan.cases, [one.picture for one in self.known])
        self.by_judge = self._decide(
            self._answered(plan.concepts, answers), self._answered(plan.kinds, answers)
        )
        self.judge = judge.info.spec if judge.info else None
        useful = [
            (one.image, one.claim, one.shown)
            for one in plan.cases
            if one.plausible and (one.image, one.claim) in answers and self._judge_sees(one.claim)
        ]
        trust = self.profile.unfitted.trust
        if len({shown for *_, shown in useful}) == 2:
            trust = judging.fit_trust(
                np.array([self._evidence.get(one[:2], 0) for one in useful]),
                np.array([answers[one[:2]] for one in useful]),
                np.array([one[2] for one in useful]),
                trust,
            )
        changes = {
            "spec": self.judge,
            "trust": trust.model_copy(update={"offset": 0}),
            "readings": {"other": Reading(offset=trust.offset)},
            "errors": self._judges_errors(useful, answers, trust.offset),
        }
        own = self.profile.judge.model_copy(update=changes)
        self.profile = self.profile.model_copy(update={"judge": own})

    def result(self) -> Profile:
        captions, threshold = self._captions()
        concepts, kinds = self.by_encoder
        sight = Sight(
            images=len(self.known),
            units=self.truth.count(np.arange(len(self.known))),
            held_out_by=self.options.held_out_by,
            false_share=self.options.false_share,
            domain=fit_domain(self.views[:, 0], self.truth.reports, self.options.seed),
            captions=captions,
            concepts={
                claim.concept: Concept(
                    kind=claim.kind,
                    encoder=measure,
                    judge=self.by_judge[0].get(claim),
                    probe=self.probes[claim] if keeps_probe(claim, measure) else None,
                )
                for claim, measure in concepts.items()
            },
            kinds={
                kind: Rest(
                    encoder=measure, judge=self.by_judge[1].get(kind), by_name=self.by_name[kind]
                )
                for kind, measure in kinds.items()
            },
            judge=self.judge,
        )
        cuts = self.profile.cuts
        thresholds = Thresholds(threshold, -_logit(cuts.unsupported), -_logit(cuts.supported))
        fusion = Fusion(
            photos=Photos(whole=self.usual[0].tolist(), region=self.usual[1].tolist()),
            steps={FIRST: Step(bias=0, weights={SCORE: -1})},
            misfit=self.profile.unfitted.misfit,
            mentions=int(self.truth.shown.sum()),
        )
        own = self.profile.encoder.model_copy(
            update={"thresholds": {EncoderSource.name: thresholds}}
        )
        changes = {"domain": self.options.name, "encoder": own, "fusion": fusion, "sight": sight}
        return self.profile.model_copy(update=changes)

    def _decide(
        self, concepts: dict[Claim, Scored], kinds: dict[str, Scored]
    ) -> tuple[dict[Claim, Measure], dict[str, Measure]]:
        reports = self.truth.reports
        return decide(
            {
                claim: Trial.of(
                    one, needed_among_alike(claim, self.examples[claim].is_exact, reports)
                )
                for claim, one in concepts.items()
            },
            {
                kind: Trial.of(one, needed_among_alike(Claim("", 0, 0, "", kind), False, reports))
                for kind, one in kinds.items()
            },
            reports,
        )

    def _answered(
        self, asked: dict[Key, list[Case]], answers: dict[tuple[int, Claim], float]
    ) -> dict[Key, Scored]:
        """Those that have enough answers in each part of the test."""
        found = {}
        for key, cases in asked.items():
            cases = [one for one in cases if (one.image, one.claim) in answers]
            parts = (
                [one for one in cases if one.shown],
                [one for one in cases if not one.shown and one.anywhere],
                [one for one in cases if not one.shown and one.plausible],
            )
            if min(map(len, parts)) >= MIN_UNITS:
                given = np.array([answers[one.image, one.claim] for one in cases])
                found[key] = scored(cases, given, self.units)
        return found

    def _judges_errors(
        self,
        cases: Sequence[tuple[int, Claim, bool]],
        answers: dict[tuple[int, Claim], float],
        offset: float,
    ) -> dict[str, ErrorRates]:
        """For confirming patterns. A judge that leans to no would otherwise confirm true claims."""
        prior = _logit(self.options.false_share)
        rows = [
            (claim.concept, not shown, prior - self._evidence[image, claim], answers[image, claim])
            for image, claim, shown in cases
            if claim.kind == Object.name and self._evidence.get((image, claim))
        ]
        return judging.measure_on_things(rows, offset)

    def _judge_sees(self, claim: Claim) -> bool:
        measure = self.by_judge[0].get(claim) or self.by_judge[1].get(claim.kind)
        return measure is not None and measure.verdict == "seen"

    def _captions(self) -> tuple[Measure | None, float]:
        """Where the encoder cannot tell whose caption it is, none is flagged for its score."""
        items = {
            image: Item(known.picture, one.text, one.parsed)
            for image, known in enumerate(self.known)
            for one in known.captions[::-1]
            if one.parsed.sentences
        }
        images = list(items)[:MOST_CAPTIONS]
        pairs = [
            (image, other)
            for image, other in zip(images, images[1:] + images[:1], strict=True)
            if self.units[image] != self.units[other]
            and items[image].caption != items[other].caption
        ]
        if len(pairs) < MIN_TRUSTED_PAIRS:
            return None, LOWEST_COSINE
        with track("Scoring the captions", len(pairs)) as advance:
            for start in range(0, len(pairs), IMAGES_PER_STEP):
                batch = [items[image] for image, _ in pairs[start : start + IMAGES_PER_STEP]]
                texts = [text for one in batch for text in passages(one.caption, one.parsed)]
                self.salience.encoder.embed_texts(texts)
                advance(len(batch))
        scores = np.array(
            [
                [whole_score(items[pair[0]], self.views[at], self.salience) for at in pair]
                for pair in pairs
            ]
        )
        ones = np.ones(scores.size)
        own = np.tile([True, False], len(pairs))
        trial = Trial.of(Scored(scores.ravel(), own, self.units[np.ravel(pairs)], ones, ones), 0)
        # Where there is a gap, its lower edge spares true captions in another style.
        share = TRUSTED_QUANTILES.caption
        edges = np.quantile(scores[:, 0], share), np.quantile(scores[:, 1], 1 - share)
        threshold = round(float(min(edges)), 4)
        return trial.measure(trial.is_proved), threshold if trial.is_proved else LOWEST_COSINE


def _embed(trusted: Trusted, encoder: Encoder, seed: int) -> tuple[list[Known], np.ndarray]:
    """The images that can be decoded, in an order that only the seed and their content decide."""
    every = [trusted.images[key] for key in sorted(trusted.images, key=lambda k: digest(seed, k))]
    _check_enough(len(every), trusted)
    known, views = [], []
    with track("Encoding", len(every)) as advance:
        for start in range(0, len(every), IMAGES_PER_STEP):
            batch = every[start : start + IMAGES_PER_STEP]
            embedded = encoder.embed_images([one.picture for one in batch])
            trusted.skipped += embedded.errors.values()
            for index, one in enumerate(batch):
                if index not in embedded.errors:
                    one.captions.sort(key=lambda reading: digest(seed, reading.text))
                    known.append(one)
                    views.append(embedded.views[index])
            advance(len(batch))
    _check_enough(len(known), trusted)
    return known, np.array(views)


def _check_enough(images: int, trusted: Trusted) -> None:
    if images < MIN_TRUSTED_PAIRS:
        why = (
            f" Rows were left out, the first for: {trusted.skipped[0]}." if trusted.skipped else ""
        )
        raise CapcheckError(
            f"The data has {images} usable images. Give at least {MIN_TRUSTED_PAIRS}, and better "
            f"several hundred.{why}"
        )


def _units(known: Sequence[Known], copies: np.ndarray, column: str | None) -> np.ndarray:
    """Numbers the sets of images that are joined by being copies or by sharing a value."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(range(len(known)))
    first: dict[str, int] = {}
    for image, one in enumerate(known):
        for other in (copies[image], *(first.setdefault(group, image) for group in one.groups)):
            joined.merge(image, int(other))
    if joined.n_subsets < 3 * MIN_UNITS:
        alike = (
            f"share a value of {column} or are near-duplicates" if column else "are near-duplicates"
        )
        raise CapcheckError(
            f"Images that {alike} are held out together, which leaves only {joined.n_subsets} "
            f"groups. Give more varied images{', or a column with more values' * bool(column)}."
        )
    heads = [min(joined.subset(image)) for image in range(len(known))]
    return np.unique(heads, return_inverse=True)[1]


def _vocabulary(truth: Truth) -> tuple[str, ...]:
    own = [
        claim.concept
        for at, claim in enumerate(truth.claims)
        if kind_of(claim.kind).is_thing and truth.count(truth.shown[:, at]) > 1
    ]
    others = sorted(set(everyday_words()) - set(own), key=digest)
    return tuple([*own, *others][: max(min(len(own), MOST_WORDS), FEWEST_WORDS)])


def _logit(probability: float) -> float:
    return round(math.log(probability / (1 - probability)), 4)
