"""A small run with real pictures, written without any model."""

import io

import polars as pl
from PIL import Image

from capcheck.core.text import digest
from capcheck.reports.thumbnails import save_thumbnails
from capcheck.runs.record import ANSWERS, CLAIMS, MAP, OBSERVATIONS, SAMPLES, RunRecord
from capcheck.runs.writing import save_run

CREATED = "2026-01-02T03:04:05+00:00"
BOTTLE = {
    "id": "p-bottle",
    "claim": "bottle",
    "trigger": "kitchen",
    "status": "confirmed",
    "reason": "The judge agreed.",
    "summary": "In kitchens, captions claim a bottle that is not there.",
    "rows": 13,
    "false_rate": {"low": 0.6, "estimate": 0.9, "high": 1},
    "with_trigger": {"images": 20, "claimed": 12},
    "without_trigger": {"images": 100, "claimed": 1},
    "tally": {"yes": 1, "no": 9},
    "examples": ["s0", "s1"],
    "counter_examples": ["s12"],
}
PATTERNS = [
    BOTTLE,
    {"id": "p-cup", "claim": "cup", "status": "suspected", "rows": 1, "reason": "No budget left."},
    {"id": "p-man", "claim": "man", "status": "dismissed", "rows": 1, "reason": "He is there."},
]


CUTS = {"open": 0.1, "supported": 0.2, "repair": 0.4, "unsupported": 0.6}
FITTED = {"caption": 0.1, "claim": 0.2, "doubt": 0.3, "source": "detector", "fitted": True}


def picture(name):
    file = io.BytesIO()
    Image.new("RGB", (60, 40), "#" + digest(name)[:6]).save(file, "PNG")
    return file.getvalue()


def row(n, caption, false=(), true=(), patterns=(), **fields):
    """A sample and its claims, which are given by their words."""
    image = fields.get("image", f"{n}.png")
    sample = {
        "id": f"s{n}",
        "image": image,
        "image_key": digest(picture(image)),
        "caption": caption,
        "status": "flagged" if false else "passed",
        "reason": "false claim" if false else None,
        "score": 0.2 + n / 100,
        "patterns": list(patterns),
        **fields,
    }
    claims = [
        {
            "claim_id": f"{sample['id']}:{words}",
            "sample_id": sample["id"],
            "text": words,
            "start": caption.index(words),
            "end": caption.index(words) + len(words),
            "concept": words,
            "kind": "object",
            "verdict": "unsupported" if words in false else "supported",
            "patterns": list(patterns) if words == "bottle" else [],
        }
        for words in (*false, *true)
    ]
    return sample, claims


def likely(n, caption, chances, **fields):
    """A row whose claims have probabilities of being false, by their words."""
    false = [words for words, p in chances.items() if p and p >= CUTS["unsupported"]]
    rest = [words for words in chances if words not in false]
    sample, claims = row(n, caption, false, rest, **fields)
    for claim in claims:
        claim["p_false"] = p = chances[claim["text"]]
        if p is None or CUTS["supported"] <= p < CUTS["unsupported"]:
            claim |= {"verdict": "unchecked", "reason": p and "uncertain"}
    return {"p_false": max(filter(None, chances.values()), default=None), **sample}, claims


def kitchen_rows():
    """12 flagged, 11 passed and 2 unscored."""
    said = "A sink and a bottle."
    unread = {"status": "unscored", "score": None, "image_key": None}
    return [
        *(row(n, said, ["bottle"], ["sink"], ["p-bottle"]) for n in range(12)),
        row(12, said, [], ["sink", "bottle"], ["p-bottle"]),
        *(row(n, "A Zebra on grass.", [], ["grass"]) for n in range(13, 23)),
        row(23, "A boat.", reason="missing image: 23.png", **unread),
        row(24, None, reason="empty caption", **unread),
    ]


def make_run(folder, rows=None, answers=(), images=True, observations=(), **fields):
    rows = kitchen_rows() if rows is None else rows
    samples = pl.DataFrame([sample for sample, _ in rows], schema=SAMPLES)
    placed = samples.drop_nulls("image_key").unique("image_key", maintain_order=True)
    placed = placed.with_row_index("x")
    tables = {
        "samples": samples,
        "claims": pl.DataFrame([claim for _, claims in rows for claim in claims], schema=CLAIMS),
        "answers": pl.DataFrame(list(answers), schema=ANSWERS),
        "observations": pl.DataFrame(list(observations), schema=OBSERVATIONS, orient="row"),
        "map": placed.with_columns(sample_id="id", y=pl.col("x") % 5).select(MAP.names()),
    }
    run = save_tables(folder, tables, **fields)
    if images:
        save_thumbnails(run, picture)
    return run


def save_tables(folder, tables, **fields):
    samples = tables["samples"]
    record = {
        "created": CREATED,
        "complete": True,
        "counts": {"rows": len(samples), **dict(samples["status"].value_counts().rows())},
        "patterns": PATTERNS,
        "false_share": {"low": 0.31, "estimate": 0.47, "high": 0.66},
        "smallest_pattern": 8,
        "alignment": {"status": "ok", "auroc": 0.99},
        "calibration": {"caption": 0.1, "claim": 0.2, "doubt": 0.3, "source": "detector"},
        "models": {"detector": {"spec": "hf:encoder"}, "judge": {"spec": "hf:judge"}},
        **fields,
    }
    folder.mkdir(parents=True, exist_ok=True)
    return save_run(folder, RunRecord.model_validate(record), tables)
