"""Every command and example in docs/guide.md, run in order on a toy delivery."""

import json
import re
import shlex
from pathlib import Path

from tests import world

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "docs" / "guide.md").read_text()


def test_the_guide_works_from_start_to_end(toy_models, cli, tmp_path, monkeypatch, capsys):
    pairs, planted = world.make_pairs(claim="bottle")
    world.write_pairs(tmp_path / "delivery", pairs)
    rows = (
        {"image": f"delivery/images/{n}.png", "sku": f"{n:03}", "vendor": "ab"[n % 2]}
        | {"caption": old, "old": old, "new": new}
        for n, ((_, old), (_, new)) in enumerate(
            zip(pairs[:40], world.make_pairs(40)[0], strict=True)
        )
    )
    (tmp_path / "sources.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "lora").mkdir()
    for number in range(4):
        (tmp_path / f"lora/{number}.png").write_bytes(world.draw(["dog", "beach"], number))
        (tmp_path / f"lora/{number}.txt").write_text("ohwx dog, beach, sofa, best quality")
    monkeypatch.chdir(tmp_path)

    for line in "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines():
        result = cli(*shlex.split(line)[1:])
        assert result.exit_code == (line == "capcheck gate run"), f"{line}\n{result.output}"
    (example,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    exec(example, {})

    def bottles(table):
        return Path(table).read_text().count("also a bottle")

    assert bottles("delivery/pairs.jsonl") - bottles("clean/pairs.jsonl") == len(planted)
    assert Path("fixed/0.txt").read_text() == "ohwx dog, beach, best quality"
    assert re.search(r"^flagged .* A dog on the beach\.$", capsys.readouterr().out, re.MULTILINE)
