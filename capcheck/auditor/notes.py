"""What a reader of a run's results should know about its limits."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.settings import Settings
from capcheck.claims.foreign.detection import READ
from capcheck.claims.kinds import kind_of
from capcheck.claims.kinds.texts import Text
from capcheck.core.findings import Prevalence
from capcheck.datasets.names import listed
from capcheck.models import ocr
from capcheck.runs.record import NEEDS_PROFILE, Note, RunRecord

# With fewer distinct images, only an error in a large share of them could be confirmed.
MIN_IMAGES_FOR_PATTERNS = 100
# One picture under this many different captions, most of them wrong for it, is a placeholder.
PLACEHOLDER_CAPTIONS = 8
MOST_PLACEHOLDERS = 3
NOTABLE_MISMATCH = 0.1
UNTESTED_NAMED = 100
# Labelled photos of one scene hide a small thing in up to about this share of them.
SMALL_THINGS_SHARE = 0.25


def notes_on_turned_images(scanned: pl.DataFrame) -> Iterator[Note]:
    turned = scanned.filter("turned")["image"].unique(maintain_order=True)
    if count := len(turned):
        yield Note(
            code="exif",
            text=f"{count:,} {'image was' if count == 1 else 'images were'} turned upright by an "
            f"EXIF tag, such as {turned[0]}. Training code that ignores the tag sees it otherwise.",
        )


def notes_on_data(record: RunRecord, samples: pl.DataFrame, images: Images) -> Iterator[Note]:
    assert record.calibration is not None
    scored = samples.filter(pl.col("score").is_not_null())
    if "extractor" not in record.models and (foreign := len(scored.filter(style="foreign"))):
        yield Note(
            code="foreign",
            text=f"Some captions are not in English ({foreign:,}). The word lists find objects in "
            f"{READ}, and other claims in English alone. A caption with no checked claim is "
            "unscored. An --extractor reads any language.",
        )
    if record.alignment.status == "failed" and record.alignment.needs_profile:
        yield Note(code="cannot_check", text=NEEDS_PROFILE)
        return
    if record.alignment.status == "failed":
        auroc = record.alignment.auroc
        measured = "" if auroc is None else f" (AUROC {auroc:.2f}, where 0.5 is chance)"
        yield Note(
            code="cannot_check",
            text=f"The models could not tell this dataset's pairs from shuffled ones{measured}, so "
            "no row is passed. Either the captions are misaligned with the images, or the models "
            "cannot see this domain. Look at a few pairs; if they match, choose an --encoder and "
            "a --judge made for such images.",
        )
        return
    if styles := record.alignment.failed_styles:
        advice = "If they match their images, audit them apart with models made for them."
        yield Note(
            code="cannot_check",
            text=f"The models could not be shown to check the pairs of style {' and '.join(styles)}"
            f", so those rows ({samples['style'].is_in(styles).sum():,}) are unscored. "
            + (NEEDS_PROFILE if record.alignment.needs_profile else advice),
        )
    if len(images.units) < MIN_IMAGES_FOR_PATTERNS:
        yield Note(
            code="too_few_rows",
            text=f"There are too few rows to find any but the commonest patterns (distinct images: "
            f"{len(images.units)}). The verdicts on single rows still hold.",
        )
    scored = scored.with_columns(wrong=pl.col("score") < record.calibration.caption)
    yield from _placeholders(scored, images)
    if (wrong := int(scored["wrong"].sum())) >= max(NOTABLE_MISMATCH * len(scored), 5):
        yield Note(
            code="mismatched",
            text=f"{wrong / len(scored):.0%} of the captions do not match their image at all. "
            "Check how captions were joined to images before you read the patterns.",
        )


def _placeholders(scored: pl.DataFrame, images: Images) -> Iterator[Note]:
    units = images.table.select("image_key", unit=pl.Series(images.unit))
    repeated = (
        scored.join(units, on="image_key")
        .group_by("unit")
        .agg(pl.len(), pl.col("caption").n_unique(), pl.col("wrong").mean(), pl.col("image").min())
        .filter(pl.col("caption") >= PLACEHOLDER_CAPTIONS, pl.col("wrong") > 0.5)
        .sort("len", "image", descending=[True, False])
    )
    for rows, image in repeated.head(MOST_PLACEHOLDERS).select("len", "image").iter_rows():
        yield Note(
            code="placeholder",
            text=f"One picture stands under {rows:,} captions that mostly do not match it. It is "
            f"probably a placeholder for a missing image; see {image}.",
        )


def notes_on_untested(claims: Sequence[str]) -> Iterator[Note]:
    if claims:
        named = ", ".join(claims[:UNTESTED_NAMED]) + " and others" * (len(claims) > UNTESTED_NAMED)
        yield Note(
            code="untested_patterns",
            text=f"There were more candidates for patterns than one audit tests. These "
            f"({len(claims):,}) were left out, though their rows have verdicts: {named}.",
        )


def notes_on_patterns(record: RunRecord) -> Iterator[Note]:
    def is_rare(seen: Prevalence | None) -> bool:
        return seen is not None and seen.claimed < SMALL_THINGS_SHARE * seen.images

    things = [one for one in record.patterns if kind_of(one.kind).is_thing]
    rare = [one.claim for one in things if one.status == "confirmed" and is_rare(one.with_trigger)]
    if rare:
        yield Note(
            code="small_things",
            text="Very detailed captions can rightly name things that are too small for both "
            "models to see. That could explain these confirmed claims, so look at their pictures "
            f"before you drop rows: {', '.join(dict.fromkeys(rare))}.",
        )


def notes_on_sight(models: Models, settings: Settings, claims: pl.DataFrame) -> Iterator[Note]:
    sight = models.profile.sight
    if models.judge and not models.judge.trust.fitted:
        yield Note(
            code="judge_unmeasured",
            text="This judge was not measured beyond a few easy questions, so it is taken at its "
            "word. `capcheck calibrate` measures what it sees, and how far to believe it.",
        )
    if sight is None:
        return
    unseen = claims.filter(pl.col("p_false").is_null()) if "p_false" in claims else claims
    if len(unseen):
        counts = unseen.group_by("concept").len().sort("len", "concept", descending=[True, False])
        yield Note(
            code="unseen",
            text=f"{len(unseen) / len(claims):.0%} of the claims are unchecked, since the profile "
            f"does not show that the models see them, such as {listed(counts['concept'].to_list())}"
            ". A row that passed may hold such claims.",
        )
    if models.judge is None and settings.judge not in (None, "none"):
        why = "found that it sees nothing here" if sight.judge else "did not measure one"
        yield Note(code="judge_unused", text=f"No judge was asked, since the profile {why}.")
    if models.detector.features:
        yield Note(
            code="profile",
            text=f"The probabilities were fitted to {sight.images:,} trusted images and mismatched "
            f"claims, and assume that {sight.false_share:.0%} of claims are false. Review the "
            "report's random sample for a share that rests on neither.",
        )


def notes_on_unchecked_kinds(claims: pl.DataFrame, has_judge: bool) -> Iterator[Note]:
    """Where the user can get more of them checked."""
    unchecked = Counter(claims.filter(pl.col("p_false").is_null())["kind"])
    if unchecked[Text.name] and not ocr.is_installed():
        yield Note(
            code="no_ocr",
            text=f"Some quoted words ({unchecked.pop(Text.name):,}) are unchecked, since "
            'the text reader is not installed. In capcheck\'s folder, run: pip install ".[ocr]"',
        )
    if unchecked:
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in unchecked.most_common())
        more = "--row-budget all, or a stronger --judge," if has_judge else "a --judge,"
        yield Note(
            code="unchecked_kinds",
            text=f"Nothing checked some claims of these kinds: {kinds}. A row that passed may hold "
            f"them. With {more} more are checked.",
        )


def notes_on_models(record: RunRecord) -> Iterator[Note]:
    if record.calibration and record.calibration.source == "mismatched":
        auroc = record.alignment.auroc
        told = f" It tells captions from mismatched ones at AUROC {auroc:.2f}." if auroc else ""
        yield Note(
            code="calibration",
            text="This detector has no thresholds of its own, so they were fitted to mismatched "
            f"pairs.{told} Its rate of false alarms is unknown, and so is what it cannot see: take "
            "`p_false` as a ranking. To measure an encoder, run `capcheck calibrate` on correct "
            "pairs. For another detector, give them as --trusted.",
        )
    if (check := record.judge_check) and check.status == "failed":
        yield Note(
            code="judge_failed",
            text=f"The judge got {check.wrong} of {check.right + check.wrong} easy control "
            "questions wrong, so none of its answers was used. Choose another --judge.",
        )
    if record.cuts and record.calibration and not record.calibration.fitted:
        yield Note(
            code="unfitted",
            text="The probabilities come from this detector's thresholds, and were not fitted to "
            "labels. Review the report's random sample for a share that does not rest on them.",
        )
    if (extractor := record.models.get("extractor")) and extractor.sends_to:
        yield Note(
            code="captions_sent",
            text=f"Captions were sent off this machine, to {extractor.sends_to}.",
        )
    if hosts := record.image_hosts:
        yield Note(
            code="images_sent", text=f"Images were sent off this machine, to {', '.join(hosts)}."
        )
