"""S3, against a moto server that these tests start on loopback."""

import pytest

import capcheck
from capcheck.core.errors import BadImage, CapcheckError
from capcheck.datasets import ReadOptions, open_dataset
from tests import world
from tests.datasets import layouts
from tests.datasets.layouts import CAPTIONS, LAYOUTS, jsonl, number_of, outcome, put, read

PAIRS = list(enumerate(CAPTIONS))


@pytest.fixture(scope="module")
def s3():
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            patch.setenv(name, f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("AWS_PROFILE", raising=False)
        s3fs.S3FileSystem.clear_instance_cache()
        system = s3fs.S3FileSystem()
        system.mkdir("bucket")
        yield system
        s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture
def upload(s3, tmp_path):
    def upload(data):
        for path in tmp_path.rglob("*"):
            if path.is_file():
                s3.pipe_file(f"bucket/{path.relative_to(tmp_path.parent)}", path.read_bytes())
        return f"s3://bucket/{data.relative_to(tmp_path.parent)}"

    return upload


@pytest.mark.parametrize(
    "name",
    [
        "jsonl_with_paths_upward",
        "webdataset_shards",
        "hugging_face",
        "kohya",
        "coco",
        "zip_of_images",
    ],
)
def test_layouts_on_s3(name, upload, tmp_path):
    local = LAYOUTS[name][1](tmp_path / "data")
    dataset = open_dataset(upload(local))
    samples = list(dataset.samples())
    assert samples == list(open_dataset(local).samples())
    assert list(map(outcome, samples)) == PAIRS
    assert number_of(dataset.read_image(samples[3].image)) == 3
    assert dataset.fingerprints() == open_dataset(local).fingerprints()
    dataset.write(tmp_path / "out", {samples[4].id: "Eggs"})
    assert read(tmp_path / "out") == [(4, "Eggs")]


def test_globs_ranges_and_mixed_storage(upload, tmp_path):
    url = upload(layouts.webdataset_shards(tmp_path / "data"))
    assert read(f"{url}/*.tar") == read(url + "/{00000..00001}.tar") == PAIRS
    with pytest.raises(CapcheckError, match="does not exist"):
        read(f"{url}/00002.tar")

    both = open_dataset([url, layouts.csv_table(tmp_path / "local")])
    assert [number_of(both.read_image(s.image)) for s in both.samples()] == [0, 1, 2, 3, 4] * 2


def test_only_the_images_option_leads_a_local_table_to_s3(upload, tmp_path):
    rows = layouts.records(tmp_path / "photos", "")
    url = upload(tmp_path / "photos")
    rows.append({"file_name": f"{url}/0.png", "caption": "A cat"})
    dataset = open_dataset(put(tmp_path / "texts/a.jsonl", jsonl(rows)), ReadOptions(images=url))
    assert list(map(outcome, dataset.samples())) == [*PAIRS, "image is a URL"]
    with pytest.raises(BadImage, match="never fetched"):
        dataset.read_image("s3://bucket/elsewhere/0.png")


def test_an_audits_parts_on_s3(s3, toy_models, monkeypatch):
    monkeypatch.setattr("capcheck.auditor.scan.parts.ROWS_PER_CHUNK", 30)
    pairs = world.make_pairs(50)[0]
    assert capcheck.audit(pairs, judge=None, parts="s3://bucket/parts").counts.passed == 50
    assert [name.split("/")[3] for name in s3.find("bucket/parts")] == ["README", "scanned"]
    with pytest.raises(CapcheckError, match="Cannot keep the audit's parts in s3://misspelt"):
        capcheck.audit(pairs, judge=None, parts="s3://misspelt/parts")
    assert not s3.exists("misspelt")
