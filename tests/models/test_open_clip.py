"""`open_clip:` encoders, as small checkpoints with random weights."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import save_file

import capcheck
from capcheck.datasets.images import picture_of
from capcheck.models.cache import Cache
from capcheck.models.encoder import load_encoder
from tests import world
from tests.models import tiny

PICTURES = [picture_of(world.draw([thing], n)) for n, thing in enumerate(["dog", "cat"])]
TEXTS = ["a dog", "there is a cat", "cat " * 200]
WEIGHTS = "open_clip_model.safetensors"
# Wide enough for int8.
NATIVE = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 32, "patch_size": 16, "width": 256, "layers": 1},
    "text_cfg": {"context_length": 16, "width": 256, "heads": 2, "layers": 1},
}


@pytest.fixture(scope="module")
def open_clip():
    reason = "open_clip does not import: it needs the open-clip extra, and a matching torchvision"
    return pytest.importorskip("open_clip", reason=reason, exc_type=ImportError)


def save(open_clip, folder, config):
    whole = {"model_cfg": config, "preprocess_cfg": {"mean": [0.4] * 3, "std": [0.2] * 3}}
    (folder / "open_clip_config.json").write_text(json.dumps(whole))
    torch.manual_seed(0)
    model = open_clip.create_model(f"local-dir:{folder}", pretrained_text=False)
    save_file(model.state_dict(), folder / WEIGHTS)
    return folder


@pytest.fixture(scope="module")
def native(open_clip, tmp_path_factory):
    return save(open_clip, tmp_path_factory.mktemp("native"), NATIVE)


@pytest.fixture(scope="module")
def timm_and_bert(open_clip, tmp_path_factory):
    """Laid out as BiomedCLIP is."""
    folder = tmp_path_factory.mktemp("timm_and_bert")
    tokenizer = tiny.tokenizer()
    tokenizer.save_pretrained(folder)
    layers = {**tiny.LAYERS, "hidden_size": 256, "intermediate_size": 256}
    transformers.BertConfig(
        **layers, vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id
    ).save_pretrained(folder)
    text = {"hf_model_name": str(folder), "hf_tokenizer_name": str(folder), "context_length": 16}
    text |= {"hf_proj_type": "mlp", "hf_pooler_type": "cls_last_hidden_state_pooler"}
    vision = {"timm_model_name": "test_vit", "timm_pool": "", "image_size": 160}
    return save(open_clip, folder, {"embed_dim": 16, "vision_cfg": vision, "text_cfg": text})


@pytest.fixture
def architecture(open_clip, tmp_path):
    (tmp_path / "Tiny-16.json").write_text(json.dumps(NATIVE))
    open_clip.add_model_config(tmp_path / "Tiny-16.json")
    return "Tiny-16"


def ours(spec):
    encoder = load_encoder(f"open_clip:{spec}", Cache())
    return np.concatenate([encoder.embed_images(PICTURES).whole, encoder.embed_texts(TEXTS)])


def theirs(open_clip, name, *weights, **options):
    model, preprocess = open_clip.create_model_from_pretrained(name, *weights, **options)
    pixels = torch.stack([preprocess(picture.load()) for picture in PICTURES])
    with torch.no_grad():
        images = model.eval().encode_image(pixels, normalize=True)
        texts = model.encode_text(open_clip.get_tokenizer(name)(TEXTS), normalize=True)
    return torch.cat([images, texts]).numpy()


@pytest.fixture(autouse=True)
def in_float(monkeypatch):
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-float")


@pytest.mark.parametrize("layout", ["native", "timm_and_bert"])
def test_a_folder_gives_open_clips_own_vectors(open_clip, layout, request, monkeypatch):
    folder = request.getfixturevalue(layout)
    expected, exact = theirs(open_clip, f"local-dir:{folder}"), ours(folder)
    assert np.allclose(exact, expected, atol=5e-4)
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-int8")
    rounded = ours(folder)
    assert (rounded * expected).sum(axis=1).min() > 0.99
    assert not np.array_equal(rounded, exact)


def test_a_hub_name_is_known_by_its_commit(open_clip, native, tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--lab--tiny", "a" * 40
    shutil.copytree(native, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert load_encoder("open_clip:hf-hub:lab/tiny", Cache()).info.revision == commit
    assert np.array_equal(ours("hf-hub:lab/tiny"), ours(native))
    with pytest.raises(capcheck.CapcheckError, match=r"Cannot find .* pass open_clip:FOLDER"):
        ours("hf-hub:lab/other")


def test_an_architecture_takes_a_file_or_a_tag(open_clip, architecture, native, monkeypatch):
    file = str(native / WEIGHTS)
    plain = theirs(open_clip, architecture, file)
    assert np.allclose(ours(f"{architecture}:{file}"), plain, atol=5e-4)
    tags = {"lab": {"file": file, "quick_gelu": True}}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, architecture, tags)
    quick = theirs(open_clip, architecture, file, force_quick_gelu=True)
    assert np.allclose(ours(f"{architecture}:lab"), quick, atol=5e-4)
    assert not np.allclose(quick, plain, atol=5e-4)


def test_an_audit_is_cached_until_the_weights_change(native, tmp_path):
    folder = shutil.copytree(native, tmp_path / "model")
    pairs, _ = world.make_pairs(40)

    def encoder(name):
        run = capcheck.audit(pairs, tmp_path / name, encoder=f"open_clip:{folder}", judge=None)
        return run.record.models["encoder"]

    first, again = encoder("first"), encoder("again")
    (folder / WEIGHTS).touch()
    changed = encoder("changed")
    assert (again.calls, again.revision) == (0, first.revision)
    assert changed.calls == first.calls > 0 and changed.revision != first.revision


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_gives_its_tensors_and_never_runs(open_clip, native, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    shutil.copy(native / "open_clip_config.json", tmp_path)
    weights = open_clip.factory.load_state_dict(native / WEIGHTS)
    torch.save(weights, tmp_path / "open_clip_pytorch_model.bin")
    assert np.array_equal(ours(tmp_path), ours(native))
    torch.save({"more": Touch(tmp_path / "ran")}, tmp_path / "open_clip_pytorch_model.bin")
    with pytest.raises(capcheck.CapcheckError, match="could run code"):
        ours(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ViT-B-32", "names no weights.*laion2b_s34b_b79k"),
        ("ViT-B-32:nothing", "names no weights"),
        ("ViT-B32:openai", "Did you mean ViT-B-32"),
        ("", "not a folder or one of open_clip's architectures"),
        ("{empty}", "has no open_clip_config.json"),
        ("{weightless}", "weights.* could not be loaded"),
    ],
)
def test_a_wrong_spec_is_explained(native, tmp_path, spec, message):
    (weightless := tmp_path / "weightless").mkdir()
    shutil.copy(native / "open_clip_config.json", weightless)
    with pytest.raises(capcheck.CapcheckError, match=message):
        ours(spec.format(empty=tmp_path, weightless=weightless))


def test_a_missing_extra_gives_its_install_command(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "open_clip", None)
    table = world.write_pairs(tmp_path / "data", world.make_pairs(4)[0])
    result = cli("audit", table, "-o", tmp_path / "run", "--encoder", "open_clip:ViT-B-32:openai")
    assert result.exit_code == 2 and "pip install 'capcheck[open-clip]'" in result.output
