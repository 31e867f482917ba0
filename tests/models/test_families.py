"""Each family that the docs promise, as a tiny checkpoint. The GPU's path runs on the CPU."""

import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from capcheck.core.errors import CapcheckError
from capcheck.datasets.images import picture_of
from capcheck.models import smol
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
    if family is tiny.smolvlm2:  # its features are stored
        model.model.connector.modality_projection.proj.weight.data *= 1e7
    model.save_pretrained(folder)
    assert all(0 < odd < 1 for odd in odds(ask(folder, question(RED), question(RED, "a cat"))))


def test_a_gpu_runs_an_encoder_in_its_own_dtype(copied, gpu):
    folder = copied(tiny.siglip)
    model = transformers.AutoModel.from_pretrained(folder, dtype="bfloat16")
    model.vision_model.encoder.layers[0].mlp.fc2.weight.data *= 1e7
    model.save_pretrained(folder)
    views = load_encoder(f"hf:{folder}", Cache()).embed_images([RED, BLUE]).views
    assert np.linalg.norm(views, axis=-1) == pytest.approx(1, abs=0.01)


@pytest.fixture
def passes(monkeypatch):
    """The (rows, tokens) of each pass through a judge. There is no room for over `most_rows`."""
    log, real = SimpleNamespace(shapes=[], most_rows=math.inf), torch.nn.Module.__call__

    def logged(module, *arguments, **options):
        if "logits_to_keep" in options or isinstance(module, transformers.SmolVLMModel):
            shape = getattr(options.get("input_ids"), "shape", None)
            if shape and options.get("use_cache") is False:
                log.shapes.append(tuple(shape))
                if shape[0] > log.most_rows:
                    raise torch.OutOfMemoryError("CUDA out of memory")
        return real(module, *arguments, **options)

    monkeypatch.setattr(torch.nn.Module, "__call__", logged)
    return log


@each_judge
def test_a_gpu_answers_in_batches_as_a_cpu_does_one_by_one(built, family, request, passes):
    shown = [RED, BLUE, picture("green", (64, 48)), picture("white", (40, 90)), picture_of(b"junk")]
    questions = [
        question(one, f"{words} {'there ' * number}")
        for words in ("a dog", "is a cat")
        for number, one in enumerate(shown)
    ]
    questions += [Request("a", choices=("Yes", "No")), question(picture("black", (64, 48)))]
    expected = ask(built(family), *questions)
    assert {rows for rows, _ in passes.shapes} == {1}
    request.getfixturevalue("gpu")
    replies = ask(built(family), *questions)
    assert max(rows for rows, _ in passes.shapes) >= 3
    assert [one.error is not None for one in replies] == [n in (4, 9) for n in range(12)]
    for reply, alone in zip(replies, expected, strict=True):
        assert reply.probabilities == pytest.approx(alone.probabilities, abs=2e-4)


@pytest.mark.parametrize("family", [tiny.llava, tiny.smolvlm2])
def test_a_judges_batches_shrink_for_good_when_memory_runs_out(built, family, gpu, passes):
    passes.most_rows = 3
    questions = [question(picture((20 * n, 0, 0), (64, 48))) for n in range(12)]
    chat = load_chat(f"hf:{built(family)}", Cache())
    replies = chat.complete(questions[:8]) + chat.complete(questions[8:])
    assert len(set(odds(replies))) == 12
    assert [rows for rows, _ in passes.shapes] == [8, 4, *[2] * 6]


def test_a_batch_of_images_is_encoded_once_for_all_of_their_questions(built, gpu, monkeypatch):
    encoded, real = [], transformers.CLIPVisionModel.forward

    def counting(model, pixels, **options):
        encoded.append(len(pixels))
        return real(model, pixels, **options)

    monkeypatch.setattr(transformers.CLIPVisionModel, "forward", counting)
    ask(built(tiny.llava), *(question(one, "a " * n) for one in (RED, BLUE) for n in (1, 2, 3)))
    assert encoded == [2]


def test_a_later_question_reuses_its_images_opening(built, passes, monkeypatch, tmp_path):
    """On two threads, and with room for the openings of two images."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    monkeypatch.setattr(smol, "REMEMBERED_BYTES", 4000)
    chat = load_chat(f"hf:{built(tiny.smolvlm2)}", Cache())
    chat.complete([question(RED), question(BLUE)])
    later = [question(RED, "a cat"), question(BLUE, "a cat")]
    replies = chat.complete(later)
    for asked in question(picture("green")), question(picture("white")), question(RED, "a a"):
        chat.complete([asked])
    whole, _, short, *_ = lengths = [tokens for _, tokens in passes.shapes]
    assert lengths == [whole, whole, short, short, whole, whole, whole] and short < whole
    monkeypatch.setenv("CAPCHECK_CACHE", str(tmp_path))
    assert odds(ask(built(tiny.smolvlm2), *later)) == pytest.approx(odds(replies), abs=1e-6)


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
