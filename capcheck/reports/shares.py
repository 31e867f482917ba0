"""How much of the data is false, for the page's first screen."""

from dataclasses import dataclass

from capcheck.runs import reviewed_shares
from capcheck.runs.folder import Run
from capcheck.runs.review import Review
from capcheck.runs.reviewed_shares import FEWEST_DECISIONS, Share


@dataclass(frozen=True)
class Shares:
    claims: Share
    captions: Share
    offered: dict[str, list[str]]
    """The random sample's ids by their type. A list too short to give a share is left out."""
    fewest: int = FEWEST_DECISIONS


def shares_of(run: Run, review: Review | None) -> Shares:
    drawn = {"claim": run.record.review_sample.claims, "sample": run.record.review_sample.samples}
    return Shares(
        reviewed_shares.false_claim_share(run, review),
        reviewed_shares.false_share(run, review),
        {target: ids for target, ids in drawn.items() if len(ids) >= FEWEST_DECISIONS},
    )
