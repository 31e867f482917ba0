import json
import random

import pytest

from tests import world

RADIOLOGY = ("ct", "mri", "liver", "brain", "lung", "effusion", "pneumothorax", "sofa", "gizmo")


@pytest.fixture
def scans(toy_models, monkeypatch, tmp_path):
    """Writes tables of toy scans. An effusion is in half of the lungs, and no model sees it."""
    monkeypatch.setattr(world, "WORDS", RADIOLOGY)
    toy_models(encoder_blind=["effusion", "pneumothorax"], judge_blind=RADIOLOGY)

    def write(name, count=150, seed=0, captions=()):
        rng, pairs, rows = random.Random(seed), [], []
        for index in range(count):
            kind, organ = rng.choice(["CT", "MRI"]), ("liver", "brain", "lung")[index % 3]
            findings = ["effusion"] * (organ == "lung" and rng.random() < 0.5)
            findings += ["pneumothorax"] * (rng.random() < 0.2)
            caption = f"{kind} scan of the {organ}."
            caption += "".join(f" There is {finding}." for finding in findings)
            png = world.draw([kind.lower(), organ, *findings], seed * 10**6 + index)
            pairs.append((png, captions[index](kind, organ) if index < len(captions) else caption))
            rows.append({"type": kind, "findings": findings, "patient": index // 2})
        path = world.write_pairs(tmp_path / name, pairs)
        lines = map(json.loads, path.read_text().splitlines())
        merged = (json.dumps(line | row) + "\n" for line, row in zip(lines, rows, strict=True))
        path.write_text("".join(merged))
        return path

    return write
