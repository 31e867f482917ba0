"""Runs in order of their captions' accuracy."""

from collections.abc import Iterator, Mapping, Sequence

from capcheck.core.groups import Ranking
from capcheck.decisions.gate.rules import same_detector
from capcheck.runs.folder import Run
from capcheck.runs.parts import parts
from capcheck.runs.ranking import Entrant, distinct_claims, rank


def rank_runs(runs: Sequence[Run]) -> tuple[Ranking | None, list[str]]:
    """The ranking, if their probabilities compare, and what a reader should know of it."""
    if lacking := [str(run.path) for run in runs if run.record.cuts is None]:
        why = f"no claim of {' or '.join(lacking)} has a probability"
    elif not all(same_detector(runs[0], run) for run in runs):
        why = "they had different detectors or thresholds"
    else:
        named: dict[str, Run] = {}
        for place, run in enumerate(runs, 1):
            named[f"{run.path} ({place})" if str(run.path) in named else str(run.path)] = run
        return rank(list(named), _entrants(named)), _caveats(runs)
    return None, [f"The runs are not ranked: {why}."] if runs[2:] else []


def _entrants(runs: Mapping[str, Run]) -> Iterator[dict[str, Entrant]]:
    for name, run in runs.items():
        for samples, claims in parts(run, ["status", "image_key"], ["concept", "kind", "p_false"]):
            yield {name: Entrant.of(samples, distinct_claims(claims))}


def _caveats(runs: Sequence[Run]) -> list[str]:
    judges = {judge and judge.spec for judge in (run.record.models.get("judge") for run in runs)}
    caveats = {
        "The runs had different judges, which also moves their ranking.": len(judges) > 1,
        "A run with --limit is ranked on its first rows alone.": any(
            run.record.dataset.selection == "limit" for run in runs[2:]
        ),
    }
    return [text for text, applies in caveats.items() if applies]
