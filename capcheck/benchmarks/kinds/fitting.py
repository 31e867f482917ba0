"""Observing true and false claims of each kind once, and fitting the profile's steps to them."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import polars as pl

from capcheck.auditor.evidence.cascade import observe
from capcheck.auditor.evidence.fusion import SAME_QUESTION, against
from capcheck.auditor.model_roles import Models, load_models
from capcheck.auditor.settings import Settings
from capcheck.benchmarks.kinds.errors import with_kind_errors
from capcheck.benchmarks.kinds.facts import Twins
from capcheck.benchmarks.kinds.inputs import Inputs
from capcheck.benchmarks.saving import save_results
from capcheck.core.errors import CapcheckError
from capcheck.datasets.images import picture_of
from capcheck.detectors.details import DetailSource
from capcheck.detectors.salience import Salience
from capcheck.detectors.source import SHOWN, Source
from capcheck.models.cache import Cache
from capcheck.profiles.fusion import logit
from capcheck.profiles.kind_fitting import fit_kind
from capcheck.profiles.profile import Profile, write_profile
from capcheck.reports.tables import Table


def observe_twins(
    twins: Sequence[Twins], models: Models, judged: int
) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    """Each claim's features, and their names by source. The judge sees `judged` photos."""
    pictures = {one.image: picture_of(one.image.read_bytes()) for one in twins}
    by_key = {picture.key: picture for picture in pictures.values()}
    claims = pl.DataFrame(
        [
            asdict(claim)
            | {"false": claim is one.false, "error": one.error}
            | {"image_key": pictures[one.image].key, "photo": one.image.name}
            for one in twins
            for claim in (one.true, one.false)
        ],
        infer_schema_length=None,
    )
    details = DetailSource(Salience(models.encoder, models.profile))
    sources: list[tuple[Source, int | None]] = [
        (one, None)
        for one in (details, *models.second_looks)
        if set(claims["kind"]) & set(one.kinds)
    ]
    if models.judge and models.judge.trust.fitted:
        sources.append((models.judge, judged))
    features = {}
    for source, most in sources:
        seen = observe(source, claims, list(by_key)[:most], lambda keys: [by_key[k] for k in keys])
        if not seen.is_empty():
            wide = seen.pivot("measure", index=list(SAME_QUESTION), values="value")
            claims = claims.join(wide, on=SAME_QUESTION, how="left", maintain_order="left")
        features[source.name] = list(source.features) or [against(source.name)]
    if models.judge and SHOWN in claims:
        doubt = -logit(pl.col(SHOWN)) - models.judge.trust.offset
        claims = claims.with_columns(doubt.alias(against(models.judge.name)))
    return claims, features


def run_fit(
    inputs: Inputs, settings: Settings, judged: int, out: Path
) -> tuple[list[Table], list[str]]:
    """Write the profile, and give a table of what it found with its notes."""
    with Cache() as cache:
        models = load_models(settings, cache)
        profile = fit_kinds(inputs.twins(), models, judged)
    write_profile(out / "profile.json", profile)
    rows = [
        [name, kind.claims, kind.auroc, ", ".join(kind.steps) or "nothing: left unchecked"]
        for name, kind in (profile.fusion.kinds if profile.fusion else {}).items()
    ]
    tables = [Table("Fitted kinds", ["Kind", "Claims", "AUROC", "Checked by"], rows)]
    notes = [f"AUROC is cross-validated by photo. Use the fit with --profile {out}/profile.json."]
    save_results(out, "Fitted kinds", notes, tables, {"benchmark": "kinds"}, models.infos())
    return tables, notes


def fit_kinds(twins: Sequence[Twins], models: Models, judged: int) -> Profile:
    """The kinds that have no twins keep their steps."""
    profile = models.profile
    if profile.fusion is None or not models.detector.thresholds or not models.detector.features:
        raise CapcheckError("Only the profile's own encoder can be fitted, as --detector encoder.")
    if not twins:
        raise CapcheckError("A fit needs claims from --boxes, --captions or --signs.")
    claims, features = observe_twins(twins, models, judged)
    kinds = {
        str(name): fit_kind(own, features)
        for (name,), own in sorted(claims.partition_by("kind", as_dict=True).items())
    }
    fusion = profile.fusion.model_copy(update={"kinds": profile.fusion.kinds | kinds})
    profile = profile.model_copy(update={"fusion": fusion})
    return with_kind_errors(twins, claims, profile, models, judged)
