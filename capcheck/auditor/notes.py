"""What a reader of a run's results should know about its limits."""

from collections import Counter
from collections.abc import Iterator, Sequence

import polars as pl

from capcheck.auditor.images import Images
from capcheck.auditor.model_roles import Models
from capcheck.auditor.patterns.trial import FEWEST_ANSWERS
from capcheck.auditor.scan.scores import Scores
from capcheck.auditor.settings import Settings
from capcheck.auditor.totals import Totals
from capcheck.claims.foreign.detection import READ
from capcheck.claims.kinds import columns, kind_of
from capcheck.claims.kinds.texts import Text
from capcheck.core.findings import Prevalence
from capcheck.datasets.names import listed
from capcheck.models import ocr
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.record import NEEDS_PROFILE, Calibration, Note, RunRecord

# With fewer distinct images, only an error in a large share of them could be confirmed.
MIN_IMAGES_FOR_PATTERNS = 100
# One picture under this many different captions, most of them wrong for it, is a placeholder.
PLACEHOLDER_CAPTIONS = 8
MOST_PLACEHOLDERS = 3
NOTABLE_MISMATCH = 0.1
UNTESTED_NAMED = 100
# Labelled photos of one scene hide a small thing in up to about this share of them.
SMALL_THINGS_SHARE = 0.25


def note_totals(
    results: Scores, calibration: Calibration | None, units: pl.DataFrame | None
) -> Totals:
    """What the notes count. `units` has each image's `unit`, where near-duplicates are known."""
    cut = calibration.caption if calibration else None
    samples = results.samples.with_columns(
        scored=pl.col("score").is_not_null(), wrong=pl.col("score") < pl.lit(cut, pl.Float64)
    )
    claims, p = results.claims, pl.col("p_false")
    if "p_false" not in claims:
        claims = claims.with_columns(p_false=pl.lit(None, pl.Float64))
    pictures = samples.filter("scored").with_columns(unit="image_key")
    if units is not None:
        pictures = pictures.update(units.cast(pl.String), on="image_key")
    pictures = (
        pictures.filter(pl.len().over("unit") >= PLACEHOLDER_CAPTIONS)
        .group_by("unit")
        .agg(
            pl.col("caption").n_unique(),
            pl.col("wrong").sum(),
            rank=pl.len(),
            example=pl.col("image").min(),
        )
    )
    turned = samples.filter("turned").select(pl.col("image").unique())
    return Totals(
        {
            "rows": samples.group_by("status", "style", "scored", "wrong").len(),
            "turned": turned.select(pl.len(), example=pl.min("image")),
            "pictures": pictures,
            "kinds": claims.group_by("kind", maintain_order=True).agg(
                pl.len(), unchecked=p.null_count()
            ),
            "unchecked": claims.filter(p.is_null()).group_by("concept").len("rank"),
            "doubted": distinct_claims(claims, "verdict")
            .group_by(label=columns.label())
            .agg(pl.len(), rank=(pl.col("verdict") == "unsupported").sum()),
        }
    )


def notes_on_turned_images(totals: Totals) -> Iterator[Note]:
    count, example = totals["turned"].row(0)
    if count:
        yield Note(
            code="exif",
            text=f"{count:,} {'image was' if count == 1 else 'images were'} turned upright by an "
            f"EXIF tag, such as {example}. Training code that ignores the tag sees it otherwise.",
        )


def notes_on_sample(
    record: RunRecord, totals: Totals, sampled: int, share: float
) -> Iterator[Note]:
    """The claims are counted in every row, so one that is too rare for the sample is named."""
    if (scored := int(totals["rows"].filter("scored")["len"].sum())) == sampled:
        return
    yield Note(
        code="sampled",
        text=f"Patterns were sought, and the judge's budget spent, on a random {sampled:,} of the "
        f"{scored:,} scored rows. Every row has its verdicts, and is in each pattern that it fits.",
    )
    false = pl.col("rank")
    rare = totals["doubted"].filter(
        false >= FEWEST_ANSWERS, 2 * false > pl.col("len"), share * false < FEWEST_ANSWERS
    )
    listed_claims = {kind_of(one.kind).label(one.claim) for one in record.patterns}
    labels = rare.sort(-false.cast(int), "label")["label"]
    if claims := [label for label in labels if label not in listed_claims]:
        yield Note(
            code="rare_claims",
            text=f"Some claims ({len(claims):,}) are mostly unsupported, and too rare in that "
            f"sample to be tested as patterns: {_named(claims)}.",
        )


def notes_on_data(record: RunRecord, totals: Totals, images: Images) -> Iterator[Note]:
    def count(*conditions: pl.Expr | str) -> int:
        return int(totals["rows"].filter(*conditions)["len"].sum())

    if "extractor" not in record.models and (
        foreign := count("scored", pl.col("style") == "foreign")
    ):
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
            f", so those rows ({count(pl.col('style').is_in(styles)):,}) are unscored. "
            + (NEEDS_PROFILE if record.alignment.needs_profile else advice),
        )
    if len(images.units) < MIN_IMAGES_FOR_PATTERNS:
        yield Note(
            code="too_few_rows",
            text=f"There are too few rows to find any but the commonest patterns (distinct images: "
            f"{len(images.units)}). The verdicts on single rows still hold.",
        )
    yield from _placeholders(totals["pictures"])
    if (wrong := count("wrong")) >= max(NOTABLE_MISMATCH * count("scored"), 5):
        yield Note(
            code="mismatched",
            text=f"{wrong / count('scored'):.0%} of the captions do not match their image at all. "
            "Check how captions were joined to images before you read the patterns.",
        )


def _placeholders(pictures: pl.DataFrame) -> Iterator[Note]:
    repeated = pictures.filter(
        pl.col("caption") >= PLACEHOLDER_CAPTIONS, 2 * pl.col("wrong") > pl.col("rank")
    ).sort("rank", "example", descending=[True, False])
    for rows, image in repeated.head(MOST_PLACEHOLDERS).select("rank", "example").iter_rows():
        yield Note(
            code="placeholder",
            text=f"One picture stands under {rows:,} captions that mostly do not match it. It is "
            f"probably a placeholder for a missing image; see {image}.",
        )


def notes_on_untested(claims: Sequence[str]) -> Iterator[Note]:
    if claims:
        yield Note(
            code="untested_patterns",
            text=f"There were more candidates for patterns than one audit tests. These "
            f"({len(claims):,}) were left out, though their rows have verdicts: {_named(claims)}.",
        )


def _named(claims: Sequence[str]) -> str:
    return ", ".join(claims[:UNTESTED_NAMED]) + " and others" * (len(claims) > UNTESTED_NAMED)


def notes_on_patterns(record: RunRecord) -> Iterator[Note]:
    def is_rare(seen: Prevalence | None) -> bool:
        return seen is not None and seen.claimed < SMALL_THINGS_SHARE * seen.images

    things = [one for one in record.patterns if kind_of(one.kind).is_thing]
    rare = [one.claim for one in things if one.status == "confirmed" and is_rare(one.with_trigger)]
    if rare:
        yield Note(
            code="small_things",
            text="Very detailed captions can rightly name things that are too small for the "
            "models to see. That could explain these confirmed claims, so look at their pictures "
            f"before you drop rows: {', '.join(dict.fromkeys(rare))}.",
        )


def notes_on_sight(models: Models, settings: Settings, totals: Totals) -> Iterator[Note]:
    sight = models.profile.sight
    if models.judge and not models.judge.trust.fitted:
        yield Note(
            code="judge_unmeasured",
            text="This judge was not measured beyond a few easy questions, so it is taken at its "
            "word. `capcheck calibrate` measures what it sees, and how far to believe it.",
        )
    if sight is None:
        return
    claims, unseen = totals["kinds"].select(pl.sum("len", "unchecked")).row(0)
    if unseen:
        counts = totals["unchecked"].sort("rank", "concept", descending=[True, False])
        yield Note(
            code="unseen",
            text=f"{unseen / claims:.0%} of the claims are unchecked, since the profile "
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


def notes_on_unchecked_kinds(totals: Totals, has_judge: bool) -> Iterator[Note]:
    """Where the user can get more of them checked."""
    unchecked = +Counter(dict(totals["kinds"].select("kind", "unchecked").iter_rows()))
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
