"""Local back ends: the real default models, and tiny random ones of other families."""

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import capcheck
from capcheck.benchmarks.demo_data import make_demo
from capcheck.datasets.images import picture_of
from capcheck.detectors.finder import Finder
from capcheck.models import smol, towers
from capcheck.models.cache import Cache
from capcheck.models.chat import Request
from capcheck.models.encoder import load_encoder
from capcheck.models.load import load_chat
from capcheck.models.specs import DEFAULT_ENCODER, DEFAULT_JUDGE
from capcheck.profiles.profile import default_profile
from tests import world
from tests.models import tiny

pytestmark = pytest.mark.xdist_group("local models")
TINY = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = {**TINY, "image_size": 32, "patch_size": 16}
WORDS = ["<unk>", "<s>", "<image>", "</s>", "Yes", "No", "a", "dog", "cat"]
PICTURES = [picture_of(world.draw([thing], n)) for n, thing in enumerate(["dog", "cat"])]


def tokenizer():
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 3)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, unk_token="<unk>", pad_token="</s>"
    )


def image_processor():
    return transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32)


@pytest.fixture
def clip(tmp_path):
    torch.manual_seed(0)
    text = {**TINY, "vocab_size": len(WORDS), "eos_token_id": 3, "bos_token_id": 1}
    config = transformers.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=16)
    transformers.CLIPModel(config).save_pretrained(tmp_path / "clip")
    transformers.CLIPProcessor(image_processor(), tokenizer()).save_pretrained(tmp_path / "clip")
    return f"hf:{tmp_path / 'clip'}"


@pytest.fixture
def llava(built):
    return f"hf:{built(tiny.llava)}"


def test_the_finder_gives_the_score_and_size_of_the_checkpoints_best_box(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPCHECK_RUNTIME", "cpu-float")
    torch.manual_seed(0)
    text = {**TINY, "vocab_size": len(WORDS), "max_position_embeddings": 16}
    config = transformers.OwlViTConfig(
        text_config=text, vision_config=VISION, projection_dim=32, initializer_factor=0.1
    )
    (model := transformers.OwlViTForObjectDetection(config).eval()).save_pretrained(tmp_path)
    pixels = transformers.OwlViTImageProcessorPil(size={"height": 32, "width": 32})
    (processor := transformers.OwlViTProcessor(pixels, tokenizer())).save_pretrained(tmp_path)
    profile = default_profile().model_copy(update={"vocabulary": ("dog", "cat", "cat " * 40)})
    finder = Finder(f"hf:{tmp_path}", profile, Cache())
    seen = finder.look([PICTURES[1], picture_of(b"junk")], ["dog", "dog"])

    inputs = processor.tokenizer("a photo of a dog.", return_tensors="pt")
    with torch.no_grad():
        boxes = model(**inputs, **pixels(PICTURES[1].load(), return_tensors="pt"))
    best = boxes.logits[0, :, 0].argmax()
    expected = boxes.logits[0, best, 0].item(), boxes.pred_boxes[0, best, 2:].prod().log().item()
    assert seen.select("box score", "box size").row(0) == pytest.approx(expected, 0.01, 0.01)
    assert seen.row(1) == (None, None, None)


def test_a_clip_checkpoint_gives_its_own_vectors_whatever_the_batch(clip):
    encoder = load_encoder(clip, Cache())
    texts = encoder.embed_texts(["A  Dog", "a cat " * 100])
    images = encoder.embed_images([*PICTURES, picture_of(b"junk")])

    model = transformers.AutoModel.from_pretrained(clip[3:])
    inputs = transformers.AutoProcessor.from_pretrained(clip[3:])(
        text="a dog", images=PICTURES[1].load(), return_tensors="pt"
    )
    expected = model(**inputs)
    assert texts[0] == pytest.approx(expected.text_embeds[0].tolist(), abs=2e-3)
    assert images.whole[1] == pytest.approx(expected.image_embeds[0].tolist(), abs=2e-3)
    assert list(images.errors) == [2]


def test_batches_shrink_when_memory_runs_out(clip, monkeypatch):
    real = transformers.CLIPModel.get_text_features

    def cramped(self, input_ids, **options):
        if len(input_ids) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(self, input_ids, **options)

    monkeypatch.setattr(transformers.CLIPModel, "get_text_features", cramped)
    vectors = load_encoder(clip, Cache()).embed_texts(["dog", "cat", "a dog", "a cat"])
    assert len(np.unique(vectors, axis=0)) == 4


def test_another_judge_encodes_an_image_once_and_reads_markup_as_text(llava, monkeypatch):
    encoded, real = [], transformers.CLIPVisionModel.forward

    def counting(*arguments, **options):
        encoded.append(1)
        return real(*arguments, **options)

    monkeypatch.setattr(transformers.CLIPVisionModel, "forward", counting)
    chat = load_chat(llava, Cache())
    for prompt in ("a dog", "a cat <image>"):
        replies = chat.complete(
            [Request(prompt, (picture,), ("Yes", "No")) for picture in PICTURES]
        )
        assert [sum(reply.probabilities) for reply in replies] == pytest.approx([1, 1])
    assert chat.complete([Request("a", (PICTURES[0],), max_tokens=3)])[0].error is None
    assert len(encoded) == 2


@pytest.mark.parametrize("role", ["--encoder", "--judge"])
def test_a_model_that_cannot_load_is_exit_2_with_the_fix(cli, tmp_path, clip, llava, role):
    table = world.write_pairs(tmp_path / "data", world.make_pairs(2)[0])
    fitting = {"--encoder": clip, "--judge": "none"}
    wrong_kind = llava if role == "--encoder" else clip
    for spec, fix in [(wrong_kind, "Check that it is a"), (f"hf:{tmp_path}", "save_pretrained")]:
        options = [part for pair in (fitting | {role: spec}).items() for part in pair]
        result = cli("audit", table, "-o", tmp_path / "run", *options)
        assert result.exit_code == 2 and fix in result.stderr, result.output
    assert not (tmp_path / "run").exists()


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """The demo's rows: (image bytes, caption)."""
    from capcheck.datasets import open_dataset

    with open_dataset(make_demo(tmp_path_factory.mktemp("demo")).table) as dataset:
        return [(sample.read(), sample.caption) for sample in dataset.samples()]


@pytest.fixture(scope="module")
def loaded():
    return {}


@pytest.fixture(autouse=True)
def default_models_load_once(request, loaded, monkeypatch):
    def once(make):
        def made(*arguments):
            if make not in loaded:
                loaded[make] = make(*arguments)
            return loaded[make]

        return made

    if request.node.get_closest_marker("models"):
        monkeypatch.setattr(towers, "Towers", once(towers.Towers))
        monkeypatch.setattr(smol, "SmolModel", once(smol.SmolModel))


@pytest.mark.models
def test_the_default_encoder_agrees_with_plain_float_transformers(drawn):
    encoder, picture = load_encoder(DEFAULT_ENCODER, Cache()), picture_of(drawn[0][0])
    text, image = encoder.embed_texts(["A Red Car"])[0], encoder.embed_images([picture])

    name = DEFAULT_ENCODER[3:]
    inputs = transformers.AutoProcessor.from_pretrained(name)(
        text="a red car",
        images=picture.load(),
        padding="max_length",
        max_length=64,
        return_tensors="pt",
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(name)(**inputs)
    assert text @ expected.text_embeds[0].numpy() > 0.995
    assert image.whole[0] @ expected.image_embeds[0].numpy() > 0.995
    assert image.views.shape == (1, 17, 768)


@pytest.mark.models
def test_the_default_judge_sees_and_its_answers_do_not_depend_on_each_other(drawn, tmp_path):
    picture = next(picture_of(png) for png, caption in drawn if "snowman" in caption)
    things = ("a snowman", "a giraffe", "an <image>")
    asked = [
        Request(f"Is there {one} here? Answer yes or no.", (picture,), ("Yes", "No"))
        for one in things
    ]
    chat = load_chat(DEFAULT_JUDGE, Cache())
    together = chat.complete(asked)
    assert [reply.text for reply in together[:2]] == ["Yes", "No"] and together[2].error is None
    chat.cache = Cache(tmp_path)
    assert chat.complete(asked[1:2])[0].probabilities == pytest.approx(
        together[1].probabilities, abs=0.01
    )


@pytest.mark.models
def test_the_default_models_pass_real_captions_and_find_an_error_planted_in_them(
    shared, monkeypatch, tmp_path
):
    from capcheck.benchmarks.labels import read_labels
    from capcheck.datasets import open_dataset

    labels, pairs = read_labels(shared / "coco/objects.jsonl"), {}
    with open_dataset(shared / "coco/captions.json") as dataset:
        for sample in dataset.samples():
            for name in {"zebra", "pizza", "train", "toilet"} & (labels.of(sample.image) or set()):
                if len(some := pairs.setdefault(name, {})) < 12:
                    some[sample.image] = sample.read(), sample.caption.strip(" .") + "."
    clean = [pair for some in pairs.values() for pair in some.values()]
    run = capcheck.audit(clean, tmp_path / "run", judge_budget=30, row_budget=0)
    assert not run.patterns and run.counts.flagged <= 4 and run.counts.unscored == 0

    zebras = list(pairs["zebra"].values())
    data = [
        (png, text + " A pizza can be seen too." * ((png, text) in zebras)) for png, text in clean
    ]
    run = capcheck.audit(data, tmp_path / "run", judge_budget=30)
    (pattern,) = run.confirmed
    assert (pattern.claim, pattern.trigger) == ("pizza", "zebra") and 10 <= pattern.rows <= 12

    again = capcheck.audit(data, tmp_path / "run", judge_budget=30)
    assert again.patterns == run.patterns
    calls = {role: info.calls for role, info in again.record.models.items()}
    offline = "no_finder" in [note.code for note in again.record.notes]
    assert calls == dict.fromkeys(["encoder", "detector", "judge"] + ["finder"] * (not offline), 0)

    monkeypatch.setattr("capcheck.auditor.scan.parts.ROWS_PER_CHUNK", 20)
    (on_sketches,) = capcheck.audit(data, tmp_path / "run", judge_budget=30).confirmed
    assert (on_sketches.id, on_sketches.trigger) == (
        pattern.id,
        "zebra",
    ) and 10 <= on_sketches.rows <= 12
