import numpy as np
import polars as pl
import pytest

from capcheck.core.errors import CapcheckError
from capcheck.runs import spill
from capcheck.runs.ranking import Entrant, rank


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(spill, "HELD_ROWS", 40)
    monkeypatch.setattr(spill, "SPLIT_INTO", 3)


def test_rows_of_one_key_come_together_in_order_and_in_small_tables(little_memory):
    keys = [None if n % 50 == 0 else "common" if n % 5 == 0 else str(n % 171) for n in range(600)]
    table = pl.DataFrame({"key": keys}).with_row_index("place")
    found = list(spill.by_key(table.iter_slices(17), "key"))
    assert pl.concat(found).sort("place").equals(table)
    assert sum(one["key"].n_unique() for one in found) == table["key"].n_unique()
    assert all(one["place"].is_sorted() for one in found)
    assert [one["key"].unique().to_list() for one in found if len(one) > 40] == [["common"]]


def test_a_temporary_folder_that_cannot_be_written_is_named(little_memory, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(CapcheckError, match=r"absent.*set TMPDIR"):
        list(spill.by_key([pl.DataFrame({"key": range(100)})], "key"))


def entrant(rng, images):
    ids = [str(number) for number in range(len(images))]
    samples = pl.DataFrame({"id": ids, "status": "passed", "image_key": list(map(str, images))})
    claims = [
        {"sample_id": key, "concept": str(thing), "kind": "object", "p_false": rng.random()}
        for key in ids
        for thing in rng.choice(6, rng.integers(4), replace=False)
    ]
    return samples, pl.DataFrame(claims)


def test_a_ranking_is_the_same_in_parts(request):
    rng = np.random.default_rng(0)
    spans = {"a": (0, 60), "b": (20, 90), "c": (85, 120)}
    tables = {name: entrant(rng, rng.integers(*span, 120)) for name, span in spans.items()}
    whole = rank(list(spans), [{name: Entrant.of(*own) for name, own in tables.items()}])
    assert {one.paired for one in whole.differences} == {True, False}
    request.getfixturevalue("little_memory")
    parts = (
        {name: Entrant.of(rows, claims)}
        for name, (samples, claims) in tables.items()
        for rows in samples.iter_slices(25)
    )
    assert rank(list(spans), parts) == whole
