"""Whole audits of captions in other languages. Their English names in quotes let the toy encoder
match a caption with its picture, and make no claim."""

import json

import capcheck
from tests import world

SPANISH = {
    "dog": "un perro", "cat": "un gato", "bottle": "una botella", "chair": "una silla",
    "bicycle": "una bicicleta", "umbrella": "un paraguas", "horse": "un caballo",
    "clock": "un reloj", "boat": "un barco", "lamp": "una lámpara",
}  # fmt: skip


def spanish(english, *extra):
    named = world.named_in(english)
    *first, last = [SPANISH[word] for word in (*named, *extra) if word in SPANISH]
    return f"«{' '.join(named)}» dice la nota. En la foto hay {', '.join(first)} y {last}."


def test_an_invented_thing_is_found_and_cut_in_spanish(toy_models, tmp_path):
    pairs, _ = world.make_pairs(40)
    absent = next(thing for thing in SPANISH if thing not in world.shown_by(pairs[0][0]))
    true = spanish(pairs[0][1])
    told = [(png, spanish(text, *[absent] * (not row))) for row, (png, text) in enumerate(pairs)]
    told[1] = told[1][0], told[1][1].partition(" En")[0] + " Todo está muy tranquilo por aquí."
    run = capcheck.audit(world.write_pairs(tmp_path / "data", told), progress=False)
    assert run.samples["status"].to_list() == ["flagged", "unscored", *["passed"] * 38]
    (false,) = run.claims.filter(verdict="unsupported").to_dicts()
    assert (false["concept"], false["text"]) == (absent, SPANISH[absent].split()[1])
    capcheck.export(run, tmp_path / "clean", repair=True)
    first = json.loads((tmp_path / "clean/pairs.jsonl").read_text().splitlines()[0])
    assert first["caption"] == true == capcheck.Checker().check(*told[0]).repaired
