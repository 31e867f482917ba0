"""What is found of one pair that is checked on its own."""

from dataclasses import dataclass
from itertools import groupby

from capcheck.runs.notebook import card, share


@dataclass(frozen=True, slots=True)
class CheckedClaim:
    """The fields mean what the columns of `claims.parquet` do."""

    text: str
    start: int
    end: int
    concept: str
    kind: str
    verdict: str
    p_false: float | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class Result:
    """The fields mean what the columns of `samples.parquet` do."""

    caption: str | None
    status: str
    reason: str | None
    score: float | None
    p_false: float | None
    defects: list[str]
    claims: list[CheckedClaim]
    repaired: str | None
    """The caption that `export --repair` would write, changed or not. None if it drops the row."""

    def _repr_html_(self) -> str:
        caption = self.caption or ""
        unsupported = (one for one in self.claims if one.verdict == "unsupported")
        false = {place for one in unsupported for place in range(one.start, one.end)}
        runs = groupby(enumerate(caption), key=lambda entry: entry[0] in false)
        repaired = "nothing is left" if self.repaired is None else self.repaired
        return card(
            self.status.capitalize(),
            {
                "Reason": self.reason,
                "Chance of a false claim": share(self.p_false),
                "Repaired": None if repaired == caption else repaired,
            },
            ("Claim", "Kind", "Verdict", "Chance that it is false"),
            [(one.concept, one.kind, one.verdict, share(one.p_false)) for one in self.claims],
            [("".join(character for _, character in run), marked) for marked, run in runs],
        )
