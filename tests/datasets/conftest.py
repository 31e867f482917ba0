import pytest


@pytest.fixture(autouse=True)
def offline_datasets_library(monkeypatch, tmp_path):
    """It reads these when it is first imported, and would otherwise report each load."""
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    monkeypatch.setenv("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets-cache"))
    monkeypatch.setenv("USE_TORCH", "0")
