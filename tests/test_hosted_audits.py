"""Whole audits with a hosted model in every role, through the real SDKs and a loopback server."""

import json
import random
import re
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

import capcheck
from tests import world
from tests.vendors import DROP, HTML, KEY, Raw, Say, error, serving

ADVICE = {"explanation": "Kitchens often hold one.", "prompt_line": "Name only what you see."}
ROWS = 80
BUDGET = 150
AUDIT_IN_A_PROCESS = """
import sys
from capcheck.cli.main import main
from capcheck.models import local_encoder
from tests.world import ToyEncoder

local_encoder.LocalEncoder = ToyEncoder
main(sys.argv[1:])
"""


def toy_model(asked):
    if "trigger_names" in asked.prompt:
        return Say(json.dumps({"trigger_names": ["kitchen"], **ADVICE}))
    seen = world.seen_in(asked.images[0].convert("L").convert("RGB"))
    if "Statements:" not in asked.prompt:
        named = set(world.named_in(asked.prompt))
        return Say("Yes" if named and named <= seen else "No")
    truths = [
        set(world.named_in(name)) <= seen
        for name in re.findall(r'^\d+\. .*: "(.*)"$', asked.prompt, re.MULTILINE)
    ]
    truths += [True, sum(truths) > len(truths) / 2]
    checks = [
        {"number": number, "verdict": "yes" if true else "no", "reason": "It is not there."}
        for number, true in enumerate(truths, 1)
    ]
    return Say(json.dumps({"checks": checks, "cues": sorted(seen & set(world.SCENES))}))


@pytest.fixture
def server(monkeypatch, toy_models):
    with serving(monkeypatch) as server:
        server.model = toy_model
        yield server


@pytest.fixture
def audit(tmp_path):
    """The arguments of an audit into the named folder."""
    pairs, planted = world.make_pairs(ROWS, claim="bottle", strength=1)
    table = world.write_pairs(tmp_path / "data", pairs)

    def arguments(name, spec="openai:toy"):
        options = ["--detector", "judge", "--judge", spec, "--judge-budget", str(BUDGET)]
        return ["audit", str(table), "-o", str(tmp_path / name), *options]

    arguments.planted = planted
    return arguments


def finished(result, folder):
    assert result.exit_code == 0, result.output
    return capcheck.load(folder)


def repeats(server):
    bodies = Counter(json.dumps(asked.body) for asked in server.asked)
    return sum(bodies.values()) - len(bodies)


def test_a_fifth_of_requests_failing_changes_no_result(server, audit, cli, tmp_path, monkeypatch):
    clean = finished(cli(*audit("clean", "anthropic:toy")), tmp_path / "clean")
    (pattern,) = clean.confirmed
    assert (pattern.claim, pattern.trigger) == ("bottle", "kitchen")
    assert pattern.commentary.explanation == ADVICE["explanation"]
    assert set(clean.samples["status"].eq("flagged").arg_true()) == audit.planted
    assert clean.record.models["judge"].input_tokens == 100 * len(server.asked)

    needed, chance = len(server.asked), random.Random(0)
    faults = [error(429), error(500), error(529, f"Overloaded for {KEY}"), HTML, Raw(200, {}), DROP]
    server.model = lambda asked: (
        chance.choice(faults) if chance.random() < 0.2 else toy_model(asked)
    )
    monkeypatch.setenv("CAPCHECK_CACHE", str(tmp_path / "second cache"))
    faulty = finished(cli(*audit("faulty", "anthropic:toy")), tmp_path / "faulty")
    assert len(server.asked) > 2.1 * needed
    assert faulty.patterns == clean.patterns and faulty.false_share == clean.false_share
    for table in ("samples", "claims", "answers"):
        assert getattr(faulty, table).equals(getattr(clean, table))
    assert not any(KEY.encode() in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_after_a_kill_no_received_answer_is_requested_again(server, audit, cli, tmp_path):
    answered, stuck = 30, threading.Semaphore(0)
    turns = iter(range(answered))

    def answer_then_stall(asked):
        if next(turns, None) is not None:
            return toy_model(asked)
        server.asked.remove(asked)
        stuck.release()
        server.released.wait(120)
        return DROP

    server.model = answer_then_stall
    command = [sys.executable, "-c", AUDIT_IN_A_PROCESS, *audit("run"), "--concurrency", "4"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as process:
        try:
            assert all(stuck.acquire(timeout=120) for _ in range(4))
        finally:
            process.kill()
    assert len(server.asked) == answered

    server.model = toy_model
    run = finished(cli(*audit("run")), tmp_path / "run")
    assert run.complete and run.counts.flagged == len(audit.planted)
    assert repeats(server) == 0


def test_a_budget_stops_cleanly_and_a_batch_finishes_the_rest(server, audit, cli, tmp_path):
    stopped = cli(*audit("run"), "--price", "100,100", "--max-cost", "0.6")
    assert stopped.exit_code == 2 and "To resume" in stopped.output
    assert 0 < len(server.asked) * 0.0104 <= 0.6
    assert not capcheck.load(tmp_path / "run").complete

    run = finished(cli(*audit("run"), "--batch"), tmp_path / "run")
    assert [pattern.claim for pattern in run.confirmed] == ["bottle"]
    server.asked += server.batched
    assert len(server.batched) > ROWS and repeats(server) == 0


def test_a_judge_that_never_answers_stops_the_audit_and_is_quoted(server, audit, cli):
    server.script(Say("Lovely weather today."))
    result = cli(*audit("run"), "--detector", "encoder")
    assert result.exit_code == 2 and len(server.asked) < BUDGET / 4
    assert 'not one of Yes, No. One reply: "Lovely weather today."' in result.output


@pytest.mark.parametrize("refusal", [Say("", "refused"), Say("Sorry, I can't help with that.")])
def test_a_judge_that_refuses_everything_leaves_a_finished_run(
    server, audit, cli, tmp_path, refusal
):
    server.script(refusal)
    arguments = *audit("run"), "--detector", "encoder", "--judge-budget", "60"
    run = finished(cli(*arguments), tmp_path / "run")
    assert run.finished and not run.confirmed
    assert run.answers["probability"].null_count() == len(run.answers) > 8
    assert all(refusal.text in reason for reason in run.answers["reason"])


def test_a_missing_key_stops_before_the_scan(server, audit, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    result = cli(*audit("run"))
    assert result.exit_code == 2 and "OPENAI_API_KEY" in result.output
    assert not server.paths and not world.calls["images"]
