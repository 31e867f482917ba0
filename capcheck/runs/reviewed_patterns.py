"""The suspected patterns that a person's decisions on the run's random sample confirm."""

import polars as pl

from capcheck.core.findings import Pattern, Tally
from capcheck.runs.folder import Run
from capcheck.runs.parts import select

REVIEWER = "reviewer"
# Several patterns are tested on one sample, so each test is strict.
SIGNIFICANCE = 0.01


def confirmed_by_sample(run: Run, false: pl.Expr, true: pl.Expr) -> dict[str, Pattern]:
    """By id. The expressions say which of the run's claims were decided false, and which true.

    Only the decisions before the first gap count, and only one for each image.
    """
    suspected = [one for one in run.patterns if one.status == "suspected"]
    if not (suspected and run.record.review_sample.claims):
        return {}
    from scipy.special import bdtrc

    drawn = pl.DataFrame({"claim_id": run.record.review_sample.claims})
    claims = select(run, "claims", pl.col("claim_id").is_in(drawn["claim_id"].implode()))
    rows = select(run, "samples", pl.col("id").is_in(claims["sample_id"].implode()))
    decided = (
        drawn.join(claims, on="claim_id", maintain_order="left")
        .filter((~(false | true)).cum_sum() == 0)
        .select("sample_id", "patterns", false=false)
        .join(rows.select("image_key", sample_id="id"), "sample_id", maintain_order="left")
    )
    found = {}
    for pattern in suspected:
        own = decided.filter(pl.col("patterns").list.contains(pl.lit(pattern.id)))
        said = own.unique("image_key", keep="first", maintain_order=True)["false"]
        noes = int(said.sum())
        if noes and bdtrc(noes - 1, len(said), run.record.settings["floor"]) <= SIGNIFICANCE:
            reason = f"The {REVIEWER} rejected the claim in {noes} of {len(said)} drawn at random."
            changes = {"status": "confirmed", "reason": reason, "witness": REVIEWER}
            tally = Tally(no=noes, yes=len(said) - noes)
            found[pattern.id] = pattern.model_copy(update=changes | {"tally": tally})
    return found
