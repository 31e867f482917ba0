"""Thresholds for a detector, and the check that it can see this dataset at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.scan.scanner import Scanner
from capcheck.auditor.scan.scores import Scores
from capcheck.claims.extraction import read_captions
from capcheck.claims.kinds import columns, kind_of
from capcheck.core.errors import CapcheckError
from capcheck.core.types import Thresholds
from capcheck.detectors.encoder import EncoderSource
from capcheck.detectors.probes import ProbeSource
from capcheck.detectors.protocols import Assessment, Item
from capcheck.detectors.source import Cost, Source
from capcheck.runs.record import Alignment, Calibration
from capcheck.stats.metrics import auroc

# Shuffled pairs cost an encoder nothing, as its vectors are cached. A judge is paid for each.
SHUFFLED_PAIRS, PAID_SHUFFLED_PAIRS = 400, 60
MIN_PAIRS = 20
REPORT = "report"
NEIGHBOURS = 7
MIN_TRUSTED_PAIRS = 50
# Chance is 0.5, and a dataset in which 60% of the captions are shuffled still reaches 0.7.
MIN_AUROC = 0.62
# When this share of the captions name one subject that is really there, a shuffled caption may
# well be true, so a low AUROC proves nothing.
ONE_SUBJECT_SHARE = 0.6
# The share of trusted captions, and of their claims, that may fall below each threshold.
TRUSTED_QUANTILES = Thresholds(caption=0.01, claim=0.005, doubt=0.15)
# The same for mismatched pairs, which are wrong. Some of their claims are true by chance.
MISMATCHED_QUANTILES = Thresholds(caption=0.9, claim=0.4, doubt=0.8)


@dataclass(frozen=True)
class Shuffled:
    """A random sample of pairs, and how each caption scores against another pair's image."""

    styles: list[str]
    items: list[Item]
    scores: list[float]
    mismatched: list[Assessment]
    claims: list[tuple[float | None, str]]
    """The score and the kind of their claims, but for those that the image's own caption makes."""


def shuffle(scores: Scores, images: Images, scanner: Scanner) -> list[Shuffled]:
    """Each style apart, the commonest first: any model can tell a report from a photo's caption."""
    places = images.table.select("image_key", "position", unit=pl.Series(images.unit))
    rows = (
        scores.samples.filter(pl.col("score").is_not_null())
        .select("id", "image_key", "caption", "reference", "style", "score")
        .join(places, on="image_key")
        .sort("position", "caption", "id")
    )
    sizes = rows.group_by("style").agg(pl.col("unit").n_unique())
    ranked = sizes.sort("unit", "style", descending=[True, False]).rows()
    # Styles too rare to test go with the commonest of those that photos have.
    photos = [(style, size) for style, size in ranked if style != REPORT]
    rare = [style for style, size in photos[1:] if size < MIN_PAIRS]
    groups = [
        [style, *(rare if photos and style == photos[0][0] else [])]
        for style, _ in ranked
        if style not in rare
    ]
    return [_shuffle(rows, styles, images, scanner) for styles in groups]


def _shuffle(rows: pl.DataFrame, styles: list[str], images: Images, scanner: Scanner) -> Shuffled:
    free = scanner.detector.cost == Cost.LOOKUP
    rows = (
        rows.filter(pl.col("style").is_in(styles))
        .unique("unit", keep="first", maintain_order=True)
        .head(SHUFFLED_PAIRS if free else PAID_SHUFFLED_PAIRS)
    )
    positions = rows["position"].to_numpy()
    readings = read_captions(rows["caption"].to_list(), scanner.extractor)
    pairs = zip(images.pictures(positions), readings, rows["reference"], strict=True)
    items = [Item(picture, one.text, one.parsed, reference) for picture, one, reference in pairs]
    # A small set goes round several times, to steady the figures.
    steps = range(1, min(len(items), max(2, SHUFFLED_PAIRS // len(items)) if free else 2))
    swapped = [
        replace(item, picture=other.picture, reference=other.reference)
        for step in steps
        for item, other in zip(items, items[step:] + items[:step], strict=True)
        if item.caption != other.caption
    ]
    results = scanner.assess(swapped)
    own = {item.picture.key: {claim.concept for claim in item.parsed.claims} for item in items}
    claims = [
        (score, claim.kind)
        for item, result in zip(swapped, results, strict=True)
        for claim, score in zip(item.parsed.claims, result.claim_scores, strict=False)
        if claim.concept not in own[item.picture.key]
    ]
    mismatched = [result for result in results if result.score is not None]
    return Shuffled(styles, items, rows["score"].to_list(), mismatched, claims)


def calibrate(
    scanner: Scanner, shuffled: Sequence[Shuffled], trusted: Scores | None
) -> Calibration:
    """Thresholds never come from the audited captions, which may be mostly wrong."""
    raw = _is_unfitted(scanner.detector)
    if trusted is not None:
        captions = trusted.samples["score"].drop_nulls().to_list()
        if len(captions) < MIN_TRUSTED_PAIRS:
            raise CapcheckError(
                f"--trusted has {len(captions)} usable pairs. Give at least {MIN_TRUSTED_PAIRS}, "
                "and better several hundred."
            )
        claims = trusted.claims.filter(columns.is_thing() | (not raw))["score"].to_list()
        return _quantiles(captions, claims, TRUSTED_QUANTILES, "trusted")
    if own := scanner.detector.thresholds:
        return Calibration(
            **asdict(own),
            source="profile" if isinstance(scanner.detector, ProbeSource) else "detector",
            fitted=bool(scanner.detector.features),
        )
    mismatched = [result for part in shuffled for result in part.mismatched]
    if len(mismatched) < MIN_PAIRS:
        raise CapcheckError(
            "This detector has no thresholds of its own, and the dataset has too few different "
            "pairs to calibrate it on. Give some correct pairs with --trusted DATA."
        )
    captions = [result.score for result in mismatched]
    claims = [
        score
        for part in shuffled
        for score, kind in part.claims
        if kind_of(kind).is_thing or not raw
    ]
    return _quantiles(captions, claims, MISMATCHED_QUANTILES, "mismatched")


def on_one_scale(scores: Scores, detector: Source, calibration: Calibration) -> Scores:
    """With no profile, the thresholds are those of things, and other claims are placed by them.

    A denial mirrors its thing about `doubt`. A phrase that adds nothing to its subject is not
    doubted, by as far as `doubt` lies from `claim`.
    """
    if not _is_unfitted(detector):
        return scores
    doubt, span = calibration.doubt, calibration.doubt - calibration.claim
    has_subject = pl.col("subject").is_not_null()
    shift = pl.when(columns.denies()).then(2 * doubt).when(has_subject).then(doubt + span)
    score = (pl.col("score") + shift.otherwise(0)).round(3)
    return replace(scores, claims=scores.claims.with_columns(score))


def checks_reports(detector: Source, calibration: Calibration) -> bool:
    """Thresholds that were set on photos, or on no correct pair, say nothing of radiographs.

    Nor do trusted pairs make the shipped encoder see a finding.
    """
    is_shipped = isinstance(detector, EncoderSource) and not _is_unfitted(detector)
    return isinstance(detector, ProbeSource) or (calibration.source == "trusted" and not is_shipped)


@dataclass(frozen=True)
class KnownScans:
    """A random sample of images, and which of them have reports for captions."""

    vectors: np.ndarray
    reported: np.ndarray

    @classmethod
    def among(cls, scores: Scores, images: Images) -> "KnownScans | None":
        keys = scores.samples.filter(style=REPORT)["image_key"].implode()
        known = images.units[:SHUFFLED_PAIRS]
        reported = images.table["image_key"].is_in(keys).to_numpy()[known]
        if reported.sum() < NEIGHBOURS:
            return None
        return cls(images.vectors[known].astype(np.float32), reported)

    def as_reports(self, scores: Scores, images: Images) -> Scores:
        """A terse caption can read as prose. It is a report if most of its neighbours' are."""
        votes = [
            self.reported[np.argsort(block @ self.vectors.T)[:, -NEIGHBOURS:]].mean(axis=1)
            for block in np.array_split(images.vectors, len(images.vectors) // SHUFFLED_PAIRS + 1)
        ]
        scans = images.table.filter(np.concatenate(votes) > 0.5)["image_key"].implode()
        is_scan = pl.col("image_key").is_in(scans) & pl.col("score").is_not_null()
        style = pl.when(is_scan).then(pl.lit(REPORT)).otherwise("style")
        return replace(scores, samples=scores.samples.with_columns(style=style))


def _is_unfitted(detector: Source) -> bool:
    return isinstance(detector, EncoderSource) and not detector.thresholds


def _quantiles(
    captions: Sequence[float | None],
    claims: Sequence[float | None],
    shares: Thresholds,
    source: Literal["trusted", "mismatched"],
) -> Calibration:
    def at(scores: Sequence[float | None], share: float) -> float:
        known = [score for score in scores if score is not None and np.isfinite(score)]
        return float(np.quantile(known or [0.0], share))

    return Calibration(
        caption=at(captions, shares.caption),
        claim=at(claims, shares.claim),
        doubt=at(claims, shares.doubt),
        source=source,
    )


def check_alignment(
    shuffled: Sequence[Shuffled], scores: Scores, calibration: Calibration, detector: Source
) -> Alignment:
    if isinstance(detector, ProbeSource) and not detector.sight.knows_captions:
        return Alignment()  # its probes may see what its reading of whole captions cannot
    results = [_alignment(part, scores, calibration, detector) for part in shuffled]
    pairs = zip(shuffled, results, strict=True)
    failed = [style for part, one in pairs if one.status == "failed" for style in part.styles]
    main = next((one for one in results if one.status != "failed"), results[0])
    needs_profile = any(one.needs_profile for one in results)
    return main.model_copy(update={"failed_styles": failed, "needs_profile": needs_profile})


def _alignment(
    shuffled: Shuffled, scores: Scores, calibration: Calibration, detector: Source
) -> Alignment:
    reports = REPORT in shuffled.styles
    unfit = reports and not checks_reports(detector, calibration)
    if min(len(shuffled.items), len(shuffled.mismatched)) < MIN_PAIRS:
        return Alignment(status="failed" if unfit else "untested", needs_profile=unfit)
    wrong = np.array([result.score for result in shuffled.mismatched])
    separation = round(auroc(np.array(shuffled.scores), wrong), 4)
    # An encoder that tells a head from a chest passes this test, and may see no finding in either.
    if unfit and isinstance(detector, EncoderSource):
        return Alignment(auroc=separation, status="failed", needs_profile=separation >= MIN_AUROC)
    if separation >= MIN_AUROC:
        return Alignment(auroc=separation, status="ok")
    narrow = not reports and _one_subject(shuffled.items, scores.claims, calibration)
    return Alignment(auroc=separation, status="untested" if narrow else "failed")


def _one_subject(items: Sequence[Item], claims: pl.DataFrame, calibration: Calibration) -> bool:
    named = Counter(name for item in items for name in {c.concept for c in item.parsed.claims})
    common = [name for name, count in named.items() if count >= ONE_SUBJECT_SHARE * len(items)]
    present = claims.filter(pl.col("concept").is_in(common), ~columns.denies())
    medians = present.group_by("concept").agg(pl.col("score").median())["score"]
    return bool((medians >= calibration.doubt).any())
