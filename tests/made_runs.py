"""Run folders with chosen results, for the commands that read a run and load no model."""

import json

import polars as pl

from capcheck.runs.record import ANSWERS, CLAIMS, SAMPLES, RunRecord
from capcheck.runs.writing import save_run

CREATED = "2026-01-02T03:04:05+00:00"


def interval(low, estimate, high):
    return {"low": low, "estimate": estimate, "high": high}


def pattern(claim="bottle", trigger="kitchen", rows=range(40), status="confirmed", **fields):
    """`rows` are row numbers. In a confirmed pattern they are flagged, for its claim."""
    return {
        "id": f"{claim}-{trigger}",
        "claim": claim,
        "trigger": trigger,
        "trigger_terms": [trigger] if trigger else [],
        "status": status,
        "rows": rows,
        "false_rate": interval(0.6, 0.9, 1) if status == "confirmed" else None,
        **fields,
    }


def make_run(folder, rows=1000, *, patterns=(), flagged=(), unscored=(), answers=(), **fields):
    """Row n has the id `sn` and the claim `sn:cat`, which is unsupported in `flagged` rows."""
    samples, claims = [], []
    for n in range(rows):
        own = [p for p in patterns if n in p["rows"]]
        said = [("cat", n in flagged, [])]
        said += [(p["claim"], p["status"] == "confirmed", [p["id"]]) for p in own]
        status = "flagged" if any(false for _, false, _ in said) else "passed"
        if n in unscored:
            status, said = "unscored", []
        samples.append(
            {
                "id": f"s{n}",
                "image": f"{n}.png",
                "image_key": f"k{n}",
                "caption": "A cat.",
                "status": status,
                "reason": {"flagged": "false claim", "unscored": f"missing image: {n}"}.get(status),
                "score": None if status == "unscored" else 0.5,
                "patterns": [p["id"] for p in own],
            }
        )
        claims += [
            {
                "claim_id": f"s{n}:{concept}",
                "sample_id": f"s{n}",
                "concept": concept,
                "kind": "object",
                "verdict": "unsupported" if false else "supported",
                "patterns": ids,
            }
            for concept, false, ids in said
        ]
    stored = [{**p, "rows": len(p["rows"])} for p in patterns]
    return save(folder, samples, claims, answers, patterns=stored, **fields)


def save(folder, samples, claims, answers=(), **fields):
    statuses = [sample["status"] for sample in samples]
    counts = {status: statuses.count(status) for status in ("passed", "flagged", "unscored")}
    record = {
        "created": CREATED,
        "complete": True,
        "counts": {"rows": len(samples), **counts},
        "false_share": interval(0, 0.06, 0.2),
        "smallest_pattern": 8,
        "alignment": {"status": "ok", "auroc": 0.99},
        "calibration": {"caption": 0.1, "claim": 0.2, "doubt": 0.3, "source": "detector"},
        "models": {"detector": {"spec": "hf:encoder"}, "judge": {"spec": "hf:judge"}},
        **fields,
    }
    tables = {
        "samples": pl.DataFrame(samples, schema=SAMPLES),
        "claims": pl.DataFrame(claims, schema=CLAIMS),
        "answers": pl.DataFrame(list(answers), schema=ANSWERS),
    }
    folder.mkdir(parents=True, exist_ok=True)
    return save_run(folder, RunRecord.model_validate(record), tables)


def write_review(path, *decisions, run=CREATED):
    """Each decision is (type, id, decision)."""
    entries = [dict(zip(("type", "id", "decision"), entry, strict=True)) for entry in decisions]
    path.write_text(json.dumps({"format": 1, "run": run, "decisions": entries}))
    return path
