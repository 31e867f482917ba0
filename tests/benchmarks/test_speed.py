"""The speed benchmark, on a tiny SigLIP with random weights."""

import json

import pytest

from capcheck.benchmarks import timing
from capcheck.benchmarks.speed import single_pairs, trials, whole_audit
from capcheck.models.runtime import Runtime
from tests import world


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    folder = tmp_path_factory.mktemp("siglip")
    words = ["[pad]", "[unknown]", *world.WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, words[1]))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tower = {"hidden_size": 256, "intermediate_size": 256}  # the narrowest that runs in int8
    tower |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.SiglipConfig(
        text_config={**tower, "vocab_size": len(words), "max_position_embeddings": 12},
        vision_config={**tower, "image_size": 32, "patch_size": 8},
    )
    torch.manual_seed(0)
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipProcessor(
        transformers.SiglipImageProcessorPil(size={"height": 32, "width": 32}),
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=words[0]),
    ).save_pretrained(folder)
    return folder


@pytest.fixture
def started(monkeypatch):
    """Trials run in this process. Gives the list of those that were started."""
    log = []

    def run(work, *arguments):
        names = {trials.time_scan: "scan", single_pairs.time_single_pairs: "checker"}
        names[whole_audit.time_audit] = "audit"
        log.append(names.get(work, "same" if arguments[-1] else "usual"))
        return work(*arguments)

    monkeypatch.setattr(timing, "in_new_process", run)
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-int8")
    return log


def test_contenders_alternate_from_cold_caches_and_resume(cli, checkpoint, started, tmp_path):
    pairs, _ = world.make_pairs(12)
    table = world.write_pairs(tmp_path, [pairs[0], (b"no image", "A dog."), *pairs])
    shown = (["dog", "cat", "chair"], ["bottle", "horse", "boat", "lamp"])
    labels = [{"file_name": f"{row}.png", "objects": shown[row % 2]} for row in range(14)]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    command = ["bench", "speed", table, "-o", tmp_path / "out", "--encoder", f"hf:{checkpoint}"]
    command += ["--labels", tmp_path / "labels.jsonl"]

    result = cli(*command)
    assert result.exit_code == 0, result.output
    assert started == ["scan", "same", "usual", "usual", "same", "scan", "scan", "checker"]
    assert "12 pairs" in result.output
    saved = json.loads((tmp_path / "out/results.json").read_text())
    texts = {name: {one["texts"] for one in found} for name, found in saved["trials"].items()}
    assert texts["capcheck"] == texts["loop, same texts"] != texts["usual loop"]
    tables = ({row[0]: row[1:] for row in one["rows"]} for one in saved["tables"])
    speeds, ratios, steps, single, fidelity = tables
    seconds, times = single["Checker.check"]
    assert times == pytest.approx(seconds / single["scan"][0])
    assert speeds["capcheck"][2] > speeds["capcheck"][0]
    assert ratios["usual loop"][0] == pytest.approx(speeds["capcheck"][0] / speeds["usual loop"][0])
    own, usual = (steps[f"{name} (CPU seconds)"] for name in ("capcheck", "usual loop"))
    assert own != steps["capcheck"]
    expected = [sum(usual[skipped:]) / sum(own[skipped:]) for skipped in (1, 2, 0)]
    assert ratios["usual loop (CPU seconds)"] == pytest.approx(expected)
    assert 0.99 < fidelity["Mean cosine of images"][0] < 1 - 1e-6
    assert fidelity["Claim AUROC, tuned"] == pytest.approx(fidelity["Claim AUROC, float"], abs=0.1)

    assert cli(*command).exit_code == 0
    assert len(started) == 8
    assert cli(*command, "--limit", 2, "--rounds", 1, "--no-fidelity").exit_code == 0
    assert started[8:] == ["scan", "same", "usual", "checker"]
    fewer = "--no-fidelity", "--no-same-texts", "--no-checker"
    assert cli(*command, "--limit", 3, "--rounds", 1, *fewer).exit_code == 0
    assert started[12:] == ["scan", "usual"]


def test_the_whole_audit_is_timed_by_step_from_an_empty_cache(
    cli, checkpoint, started, toy_models, own_cache, tmp_path
):
    table = world.write_pairs(tmp_path, world.make_pairs(40)[0])
    command = ["bench", "speed", table, "-o", tmp_path / "out", "--encoder", f"hf:{checkpoint}"]
    result = cli(*command, "--audit", "--rounds", 1, "--no-fidelity")
    assert result.exit_code == 0, result.output
    assert started == ["scan", "same", "usual", "audit", "checker"]
    saved = json.loads((tmp_path / "out/results.json").read_text())
    totals, steps, work = ({row[0]: row[1:] for row in one["rows"]} for one in saved["tables"][4:])
    audit, loop, times = totals["Seconds with loading"]
    assert loop == pytest.approx(sum(saved["trials"]["usual loop"][0]["steps"].values()))
    assert times == pytest.approx(audit / loop)
    assert {"loading", "scan", "confirm", "rows", "reports and other"} < steps.keys()
    assert all(seconds >= 0 for seconds, _ in steps.values())
    assert totals["Seconds"][0] == pytest.approx(audit - steps["loading"][0])
    assert work["Images and tiles encoded"] == [40]
    assert work["The judge's replies"] == [world.calls["replies"]] != [0]
    assert not list(own_cache.iterdir())


def test_the_plain_loop_computes_the_encoders_cosines(checkpoint, monkeypatch, tmp_path):
    from capcheck.benchmarks.speed.loops import PlainLoop
    from capcheck.datasets.images import picture_of
    from capcheck.models.cache import Cache
    from capcheck.models.encoder import load_encoder

    loop = PlainLoop(str(checkpoint), Runtime("cpu-float"), timing.Stopwatch())
    assert loop.usual_texts("A dog. A cat.") == ["A dog. A cat."]
    assert loop.usual_texts("A dog on a beach. " * 3) == ["A dog on a beach."] * 3
    (file := tmp_path / "image").write_bytes(world.draw(["dog"]))
    texts = ["A Dog", "a cat on a farm"]
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-float")
    with Cache() as cache:
        encoder = load_encoder(f"hf:{checkpoint}", cache)
        image = encoder.embed_images([picture_of(file.read_bytes())]).whole[0]
        cosines = encoder.embed_texts(texts) @ image
    assert loop.score([file], [texts])[0] == pytest.approx(cosines, abs=1e-3)
