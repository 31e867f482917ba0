"""What a repair would gain and lose at several cuts, going by the claims' probabilities."""

from dataclasses import replace

import polars as pl
from pydantic import BaseModel

from capcheck.claims.extraction import RuleExtractor, read_captions
from capcheck.decisions.export.plan import Plan
from capcheck.decisions.export.row_actions import RowActions
from capcheck.runs.folder import Run
from capcheck.runs.parts import Part, count_rows, select
from capcheck.runs.ranking import distinct_claims
from capcheck.runs.review import among
from capcheck.runs.spill import compact

CUTS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
# Each cut repairs the rows afresh, so a larger run is sampled.
SAMPLED_ROWS = 1000


class Trade(BaseModel):
    """Shares of what the checked rows held before."""

    cut_above: float
    false_claims_left: float
    true_claims_kept: float
    words_kept: float
    rows_dropped: float


def trades(plan: Plan) -> list[Trade]:
    """The repairs are really made, so what goes with a cut, or with a dropped row, counts."""
    if plan.outline.cut_above is None:
        return []
    sampled = plan.for_rows(plan.reviewed.of(_sample(plan.run)))
    distinct = distinct_claims(sampled.findings.claims, "start", "end")
    if distinct.is_empty():
        return []
    return [
        _trade(replace(sampled, cut_above=cut), cut, distinct)
        for cut in sorted({*CUTS, plan.outline.cut_above})
    ]


def _sample(run: Run) -> Part:
    checked = pl.col("status") != "unscored"
    size, start, found = count_rows(run, "samples", checked), 0, []
    drawn = pl.int_range(size, dtype=pl.UInt32, eager=True).sample(min(size, SAMPLED_ROWS), seed=0)
    for table in run.slices("samples", where=checked):
        numbered = table.with_row_index("place", start)
        found.append(compact(numbered.filter(pl.col("place").is_in(drawn.implode()))))
        start += len(table)
    rows = pl.concat(found).drop("place")
    return Part(rows, select(run, "claims", among("sample_id", rows["id"])))


def _trade(actions: RowActions, cut: float, claims: pl.DataFrame) -> Trade:
    entries = list(actions.entries())
    kept = [entry for entry in entries if entry.action != "dropped"]
    repaired = {entry.id: entry.repaired_caption for entry in kept if entry.repaired_caption}
    rules = RuleExtractor(tuple(actions.cleaner.protected))
    still = _claims_of(repaired, rules)
    originals = {entry.id: entry.caption or "" for entry in kept if entry.id in repaired}
    found = _claims_of(originals, rules)
    whole = {entry.id for entry in kept} - repaired.keys()

    def is_left(row: str, concept: str, kind: str, start: int, end: int) -> bool:
        """A claim that only an extractor found is known by its words."""
        if row not in repaired:
            return row in whole
        claim = row, concept, kind
        return claim in still if claim in found else originals[row][start:end] in repaired[row]

    said = claims.select("sample_id", "concept", "kind", "start", "end").iter_rows()
    stands = pl.Series([is_left(*claim) for claim in said])

    def standing(weights: pl.Series) -> float:
        return round(float(weights.filter(stands).sum()) / max(float(weights.sum()), 1e-9), 3)

    before = sum(len((entry.caption or "").split()) for entry in entries)
    after = sum(len((entry.repaired_caption or entry.caption or "").split()) for entry in kept)
    return Trade(
        cut_above=cut,
        false_claims_left=standing(claims["p_false"]),
        true_claims_kept=standing(1 - claims["p_false"]),
        words_kept=round(after / before, 3),
        rows_dropped=round(1 - len(kept) / len(entries), 3),
    )


def _claims_of(captions: dict[str, str], rules: RuleExtractor) -> set[tuple[str, str, str]]:
    read = zip(captions, read_captions(list(captions.values()), rules), strict=True)
    return {(key, claim.concept, claim.kind) for key, one in read for claim in one.parsed.claims}
