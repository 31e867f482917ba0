import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capcheck.core.errors import CapcheckError
from capcheck.datasets import ReadOptions, disk_map, open_dataset
from tests.datasets.layouts import LAYOUTS, png
from tests.datasets.test_copies import contents, copy_some

KEYS = st.sampled_from(["", "a", "A", "a\0b", "a\0c", "\udce9", "é", "1", "01"])


@given(st.lists(st.tuples(KEYS, st.none() | KEYS, KEYS)))
def test_it_answers_as_a_dictionary_does(steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disk_map, "HELD_ENTRIES", 2)
        stored, plain = disk_map.DiskMap(), {}
        for key, value, asked in steps:
            stored[key] = plain[key] = value
            assert (asked in stored, stored.get(asked, 0)) == (asked in plain, plain.get(asked, 0))
        assert (bool(stored), len(stored), dict(stored)) == (bool(plain), len(plain), plain)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_copy_is_the_same_with_its_ids_on_disk(name, tmp_path, monkeypatch):
    data = LAYOUTS[name][1](tmp_path / "data")

    def copied(out):
        found = contents(copy_some(data, out)).items()
        # A zip holds the times at which its members were written.
        return {path.relative_to(out): path.suffix == ".zip" or own for path, own in found}

    in_memory = copied(tmp_path / "first")
    monkeypatch.setattr(disk_map, "HELD_ENTRIES", 0)
    assert copied(tmp_path / "second") == in_memory


def test_duplicate_and_unknown_ids_are_found_on_disk(tmp_path, monkeypatch):
    def opened(*ids):
        rows = ({"image": "a.png", "caption": "A cat.", "sku": key} for key in ids)
        (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return open_dataset(tmp_path / "a.jsonl", ReadOptions(id_column="sku"))

    monkeypatch.setattr(disk_map, "HELD_ENTRIES", 1)
    (tmp_path / "a.png").write_bytes(png(0))
    with pytest.raises(CapcheckError, match=r"a\.jsonl:1 and a\.jsonl:5 both get the id 'a'"):
        opened(*"abcda")
    with pytest.raises(CapcheckError, match=r"1 of the rows to keep .* such as z"):
        opened(*"abcd").write(tmp_path / "out", dict.fromkeys("azd"))
