"""Damage to the cache's file costs work, and never a wrong value or a failed command."""

import random
import re
import sqlite3

import pytest

import capcheck
from capcheck.core.errors import CapcheckError
from capcheck.core.text import digest
from capcheck.models import upkeep
from capcheck.models.cache import Cache
from tests import world

VALUES = {digest(number): f"value {number}".encode() for number in range(12)}


def filled(folder):
    with Cache(folder) as cache:
        cache.put_many("reply", VALUES)
    return cache.path.read_bytes()


def test_a_flipped_byte_gives_no_wrong_value_and_no_lasting_error(tmp_path):
    whole = filled(tmp_path / "whole")
    chance = random.Random(0)
    in_use = [at for at, byte in enumerate(whole) if byte and at >= 100]  # past the file's header
    for at in chance.sample(in_use, 150):
        damaged = bytearray(whole)
        damaged[at] ^= chance.choice([1, 2, 0x80, 0xFF])
        (folder := tmp_path / str(at)).mkdir()
        (folder / "outputs.sqlite").write_bytes(damaged)
        with Cache(folder) as cache:
            assert cache.get_many(VALUES).items() <= VALUES.items(), at
            cache.put_many("reply", VALUES)
            assert cache.get_many(VALUES).items() <= VALUES.items(), at


def test_an_index_that_points_to_another_row_gives_nothing(tmp_path):
    key = digest(4)
    whole = filled(tmp_path)
    assert whole.count(key.encode() + b"\x05") == 1  # the index's entry ends in its row's number
    damaged = whole.replace(key.encode() + b"\x05", key.encode() + b"\x06")
    (tmp_path / "outputs.sqlite").write_bytes(damaged)
    with Cache(tmp_path) as cache:
        assert cache.get_many([key]) == {}


def test_an_audit_sets_aside_a_cache_whose_keys_are_not_text(toy_models, own_cache, tmp_path):
    pairs, _ = world.make_pairs(6)
    first = capcheck.audit(pairs, tmp_path / "first", judge=None)
    file = own_cache / "outputs.sqlite"
    file.write_bytes(re.sub(rb"[0-9a-f](?=image)", b"\xff", file.read_bytes()))
    assert capcheck.audit(pairs, tmp_path / "second", judge=None).samples.equals(first.samples)
    assert file.with_suffix(".damaged").exists()


def test_a_full_disk_is_not_taken_for_damage(tmp_path, monkeypatch):
    def fill_up(db):
        db.execute("PRAGMA max_page_count = 1")
        db.execute("INSERT INTO entries (value) VALUES (zeroblob(100000))")

    filled(tmp_path)
    monkeypatch.setattr(upkeep, "holdings", fill_up)
    with pytest.raises(CapcheckError, match="Free some space") as raised, Cache(tmp_path) as cache:
        cache.holdings()
    assert raised.value.__cause__.sqlite_errorcode == sqlite3.SQLITE_FULL
    assert Cache(tmp_path).get_many(VALUES) == VALUES
