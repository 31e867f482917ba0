import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import capcheck
from capcheck.models.cache import Cache
from capcheck.models.upkeep import parse_size
from tests import world

VALUE = os.urandom(20_000)


def fill(kind, count, used):
    """Entries of 20 kB that were last used at the time `used`."""
    keys = [f"{kind}-{used}-{number}" for number in range(count)]
    cache = Cache()
    cache.put_many(kind, dict.fromkeys(keys, VALUE))
    cache.close(trim=False)
    with closing(sqlite3.connect(cache.path)) as db, db:
        db.executemany("UPDATE entries SET used = ? WHERE key = ?", [(used, key) for key in keys])
    return keys


def held(keys):
    with closing(sqlite3.connect(Cache().path)) as db:
        return len({key for (key,) in db.execute("SELECT key FROM entries")} & set(keys))


def disk(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def test_closing_evicts_the_least_recently_used_and_replies_last(monkeypatch, own_cache):
    replies, tickets = fill("reply", 10, used=100), fill("batch", 2, used=100)
    reread, old, new = fill("image", 10, 200), fill("image", 30, 300), fill("text", 10, 400)
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "1MB")
    with Cache() as cache:
        assert len(cache.get_many(reread)) == 10
        assert held(old) == 30
    assert held(replies + tickets + reread + new) == 32
    assert 0 < held(old) < 15
    assert disk(own_cache) <= 1_000_000


def test_no_reply_is_evicted_under_another_process(monkeypatch):
    keys = fill("reply", 20, 100)
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "100kB")
    other = (
        "from capcheck.models.cache import Cache\nwith Cache() as cache: cache.put('a', 'b', b'')"
    )
    with Cache() as cache:
        cache.get("any")
        subprocess.run([sys.executable, "-c", other], check=True)
        assert len(cache.get_many(keys)) == 20
    assert held(keys) < 5


def test_interrupted_work_is_kept_for_the_next_run(monkeypatch):
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "0")
    with pytest.raises(KeyboardInterrupt), Cache() as cache:
        cache.put("image", "key", VALUE)
        raise KeyboardInterrupt
    assert held(["key"]) == 1


def test_an_audit_larger_than_the_cap_encodes_each_image_once(
    toy_models, monkeypatch, own_cache, tmp_path, capsys
):
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "60kB")
    capcheck.audit(world.make_pairs(30)[0], tmp_path / "run", judge=None)
    assert world.calls["images"] == 30
    assert disk(own_cache) <= 60_000
    assert "Raise CAPCHECK_CACHE_SIZE" in capsys.readouterr().err


def test_info_reports_and_removes_nothing(cli, monkeypatch, own_cache):
    assert "Size: 0 B, with a cap of 20.0 GB" in cli("cache", "info").output
    assert not list(own_cache.iterdir())
    keys = fill("image", 12, 86_400 * 400)
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", "1kB")
    output = " ".join(cli("cache", "info").output.split())
    assert "image 12 240.0 KB 1971-02-0" in output
    assert held(keys) == 12


def test_prune_shrinks_the_file_to_the_size_given(cli, own_cache):
    replies, images = fill("reply", 5, 100), fill("image", 50, 200)
    assert "Removed 0 entries" in cli("cache", "prune").output
    assert cli("cache", "prune", "--size", "300kB").exit_code == 0
    assert held(replies) == 5
    assert 200_000 < disk(own_cache) <= 300_000
    cli("cache", "prune", "--size", "0")
    assert held(replies + images) == 0


@pytest.mark.parametrize(
    ("text", "size"), [("0", 0), ("1.5 gb", 15 * 10**8), ("20G", 2 * 10**10), ("2MiB", 2**21)]
)
def test_sizes(text, size):
    assert parse_size(text, "--size") == size


@pytest.mark.parametrize("text", ["lots", "-1", "nan", "5 PB"])
def test_a_bad_size_says_how_to_write_one(cli, monkeypatch, text):
    keys = fill("image", 1, 100)
    assert "Set --size to a size such as" in cli("cache", "prune", "--size", text).output
    assert held(keys) == 1
    monkeypatch.setenv("CAPCHECK_CACHE_SIZE", text)
    result = cli("cache", "info")
    assert result.exit_code == 2
    assert "Set CAPCHECK_CACHE_SIZE to a size such as" in result.output
