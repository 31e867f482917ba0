"""Each family that the docs promise, as a tiny checkpoint. The GPU's path runs on the CPU."""

import shutil

import numpy as np
import pytest
import torch
import transformers

from capcheck.core.errors import CapcheckError
from capcheck.models.cache import Cache
from capcheck.models.chat import Request
from capcheck.models.encoder import load_encoder
from capcheck.models.load import load_chat
from capcheck.models.runtime import Runtime
from tests.models import tiny
from tests.vendors import picture

pytestmark = pytest.mark.xdist_group("local models")
RED, BLUE = picture("red", (64, 48)), picture("blue", (64, 48))
each_judge = pytest.mark.parametrize("family", tiny.JUDGES)


def question(shown, prompt="a dog"):
    return Request(prompt, (shown,), ("Yes", "No"))


def ask(folder, *requests):
    return load_chat(f"hf:{folder}", Cache()).complete(requests)


def odds(replies):
    return [reply.probabilities[0] for reply in replies]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cuda")
    monkeypatch.setattr(Runtime, "device", "cpu")


@pytest.fixture
def copied(built, tmp_path):
    return lambda family: shutil.copytree(built(family), tmp_path / "copy")


@each_judge
def test_a_judge_sees_reads_and_writes(built, family, monkeypatch, tmp_path):
    questions = [question(RED), question(RED, "a cat <image>"), question(BLUE)]
    writing = [Request("a", (RED, BLUE), max_tokens=2), Request("a", max_tokens=2)]
    *answers, about_two, about_none = ask(built(family), *questions, *writing)
    assert len(set(odds(answers))) == 3
    assert about_two.error is None and about_none.error is None

    monkeypatch.setenv("CAPCHECK_CACHE", str(tmp_path))
    alone = ask(built(family), questions[1])  # with no remembered features
    assert odds(alone) == pytest.approx(odds(answers[1:2]), abs=1e-4)


@each_judge
def test_a_judge_agrees_with_its_stock_processor(built, family):
    pytest.importorskip("torchvision", reason="the stock processors need torchvision")
    pytest.importorskip("num2words", reason="SmolVLM2's stock processor needs num2words")
    folder = built(family)
    content = [{"type": "image", "image": RED.load()}, {"type": "text", "text": "a dog"}]
    inputs = transformers.AutoProcessor.from_pretrained(folder).apply_chat_template(
        [{"role": "user", "content": content}], tokenize=True, return_dict=True, return_tensors="pt"
    )
    logits = transformers.AutoModelForImageTextToText.from_pretrained(folder)(**inputs).logits
    expected = logits[0, -1, [tiny.WORDS.index("Yes"), tiny.WORDS.index("No")]].softmax(0)
    assert ask(folder, question(RED))[0].probabilities == pytest.approx(expected.tolist(), abs=1e-3)


def test_the_first_siglip_gives_its_own_vectors(built):
    folder = built(tiny.siglip)
    encoder = load_encoder(f"hf:{folder}", Cache())
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        text="a dog", images=RED.load(), padding="max_length", return_tensors="pt"
    )
    model = transformers.AutoModel.from_pretrained(folder)
    expected = model(inputs["input_ids"], inputs["pixel_values"])
    text, image = encoder.embed_texts(["A Dog"]), encoder.embed_images([RED]).whole
    assert text == pytest.approx(expected.text_embeds.detach().numpy(), abs=2e-3)
    assert image == pytest.approx(expected.image_embeds.detach().numpy(), abs=2e-3)


@pytest.mark.parametrize("ending", [tiny.THINKS_UNLESS_TOLD, "<think>\n\n"])
def test_a_thinking_model_answers_at_once(copied, ending):
    folder = copied(tiny.thinker)
    (folder / "chat_template.jinja").write_text(tiny.template(ending=ending))
    assert [reply.text for reply in ask(folder, question(RED), question(BLUE))] == ["Yes", "No"]


def test_a_model_that_never_chooses_is_stopped_and_quoted(copied):
    folder = copied(tiny.thinker)
    (folder / "chat_template.jinja").write_text(tiny.template(ending="ponder"))
    with pytest.raises(CapcheckError, match=r'chose none of the answers. One reply: "ponder'):
        ask(folder, *(question(picture("red", (40 + n, 40))) for n in range(8)))


@pytest.mark.parametrize(
    ("cause", "told"),
    [
        (RuntimeError("operator torchvision::nms does not exist"), "nms.*from one index"),
        (ImportError("\nX requires the timm library. See\nthe page: `pip install timm`"), "timm`"),
    ],
)
def test_a_library_that_does_not_import_is_named_with_the_fix(built, monkeypatch, cause, told):
    def failing(*arguments, **options):
        raise ModuleNotFoundError("Could not import module 'AutoProcessor'") from cause

    monkeypatch.setattr(transformers.AutoProcessor, "from_pretrained", failing)
    with pytest.raises(CapcheckError, match=told):
        ask(built(tiny.llava), question(RED))


@pytest.mark.parametrize("family", [tiny.gemma3, tiny.qwen3_vl, tiny.smolvlm2])
def test_a_gpu_runs_a_judge_in_its_own_dtype(copied, family, gpu):
    folder = copied(family)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype="bfloat16")
    model.get_decoder().layers[0].mlp.down_proj.weight.data *= 1e7  # past the range of float16
    model.save_pretrained(folder)
    assert all(0 < odd < 1 for odd in odds(ask(folder, question(RED), question(RED, "a cat"))))


def test_a_gpu_runs_an_encoder_in_its_own_dtype(copied, gpu):
    folder = copied(tiny.siglip)
    model = transformers.AutoModel.from_pretrained(folder, dtype="bfloat16")
    model.vision_model.encoder.layers[0].mlp.fc2.weight.data *= 1e7
    model.save_pretrained(folder)
    views = load_encoder(f"hf:{folder}", Cache()).embed_images([RED, BLUE]).views
    assert np.linalg.norm(views, axis=-1) == pytest.approx(1, abs=0.01)


def test_a_judge_asks_fewer_questions_at_once_when_memory_runs_out(built, gpu, monkeypatch):
    real, longest = transformers.SmolVLMModel.forward, 20

    def cramped(self, input_ids, **options):
        if input_ids.shape[1] > longest:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(self, input_ids, **options)

    monkeypatch.setattr(transformers.SmolVLMModel, "forward", cramped)
    questions = [question(RED, "a dog " * count) for count in (1, 2, 3, 4, longest)]
    *fitting, too_long = ask(built(tiny.smolvlm2), *questions)
    assert len(set(odds(fitting))) == 4 and "no room" in too_long.error

    longest = 0
    with pytest.raises(CapcheckError, match=r"no room.*CAPCHECK_RUNTIME"):
        ask(built(tiny.smolvlm2), *(question(picture("red", (9 + n, 9))) for n in range(8)))
