"""Tiny checkpoints of each family, with the files that its publisher ships."""

import io
import json

import sentencepiece
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

SMALL = {"hidden_size": 32, "intermediate_size": 32}
LAYERS = {**SMALL, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**LAYERS, "image_size": 32, "patch_size": 8}
MARKS = """<unk> <s> </s> <image> <video> <open> <close> <think> </think> <|video|> <|audio|>
    <fake_token_around_image> <global-img> <end_of_utterance>""".split()  # noqa: SIM905
WORDS = [*MARKS, "Yes", "No", ",", "there", "is", "a", "dog", "cat", "answer", "ponder"]
IMAGE, VIDEO, OPEN, CLOSE = map(WORDS.index, ["<image>", "<video>", "<open>", "<close>"])
TEXT = {
    **LAYERS,
    "num_key_value_heads": 2,
    "vocab_size": len(WORDS),
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "initializer_range": 0.1,
}
SQUARE = {"height": 32, "width": 32}
THINKS_UNLESS_TOLD = "{{ 'answer' if enable_thinking is false else 'ponder' }}"


def tokenizer(**named):
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.add_special_tokens(MARKS)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core,
        unk_token="<unk>",
        pad_token="<unk>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens={"image_token": "<image>", "video_token": "<video>", **named},
    )


def template(image="<image>", ending="answer"):
    part = f"{{{{ part.text if part.type == 'text' else '{image}' }}}}"
    return f"{{% for part in messages[0].content %}}{part} {{% endfor %}}{ending}"


def save(folder, config, images, *, image="<image>", named=None, **settings):
    torch.manual_seed(0)
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    tokenizer(**named or {}).save_pretrained(folder)
    processor = {"image_processor": images.to_dict(), **settings}
    (folder / "processor_config.json").write_text(json.dumps(processor, default=dict))
    (folder / "chat_template.jinja").write_text(template(image))


def _qwen(folder, kind, name, **vision):
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
    config = kind(
        text_config={**TEXT, "head_dim": 16, "rope_parameters": rope},
        vision_config={
            **SMALL,
            **{"depth": 2, "num_heads": 2, "out_hidden_size": 32, "patch_size": 8},
            **vision,
        },
        image_token_id=IMAGE,
        video_token_id=VIDEO,
        vision_start_token_id=OPEN,
        vision_end_token_id=CLOSE,
    )
    images = hf.Qwen2VLImageProcessorPil(patch_size=8, min_pixels=32**2, max_pixels=64**2)
    video = {"video_processor_type": "Qwen2VLVideoProcessor"}
    image = "<open><image><close>"
    save(folder, config, images, image=image, processor_class=name, video_processor=video)


def qwen2_5_vl(folder):
    _qwen(folder, hf.Qwen2_5_VLConfig, "Qwen2_5_VLProcessor", fullatt_block_indexes=[1])


def qwen3_vl(folder):
    _qwen(folder, hf.Qwen3VLConfig, "Qwen3VLProcessor", deepstack_visual_indexes=[0])


def internvl(folder):
    save(
        folder,
        hf.InternVLConfig(
            vision_config=VISION, text_config=hf.Qwen2Config(**TEXT), image_token_id=IMAGE
        ),
        hf.GotOcr2ImageProcessorPil(size=SQUARE, max_patches=2),
        named={
            "start_image_token": "<open>",
            "end_image_token": "<close>",
            "context_image_token": "<image>",
        },
        processor_class="InternVLProcessor",
        video_processor={"video_processor_type": "InternVLVideoProcessor"},
        image_seq_length=4,
    )


def gemma3(folder):
    save(
        folder,
        hf.Gemma3Config(
            vision_config=VISION,
            text_config={**TEXT, "head_dim": 16},
            mm_tokens_per_image=4,
            image_token_index=IMAGE,
            boi_token_index=OPEN,
            eoi_token_index=CLOSE,
        ),
        hf.Gemma3ImageProcessorPil(size=SQUARE),
        image="<open>",
        named={"boi_token": "<open>", "eoi_token": "<close>"},
        processor_class="Gemma3Processor",
        image_seq_length=4,
    )
    # Its projection starts at zero, which would leave the model blind.
    model = hf.AutoModelForImageTextToText.from_pretrained(folder)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight, std=0.1)
    model.save_pretrained(folder)


def gemma4(folder):
    each_layer = {"vocab_size_per_layer_input": len(WORDS), "hidden_size_per_layer_input": 8}
    audio = dict.fromkeys(["audio_token", "boa_token", "eoa_token"], "<|audio|>")
    heads = {"num_key_value_heads": 2, "head_dim": 16}
    save(
        folder,
        hf.Gemma4Config(
            vision_config={**LAYERS, **heads, "patch_size": 4, "position_embedding_size": 64},
            text_config={**TEXT, **heads, **each_layer},
            image_token_id=IMAGE,
            boi_token_id=OPEN,
            eoi_token_id=CLOSE,
        ),
        hf.Gemma4ImageProcessorPil(patch_size=4, max_soft_tokens=70),
        named={"boi_token": "<open>", "eoi_token": "<close>", **audio},
        processor_class="Gemma4Processor",
        video_processor={"video_processor_type": "Gemma4VideoProcessor"},
        feature_extractor={"feature_extractor_type": "Gemma4AudioFeatureExtractor"},
    )


def llava(folder):
    save(
        folder,
        hf.LlavaConfig(
            vision_config=hf.CLIPVisionConfig(**VISION),
            text_config=hf.LlamaConfig(**TEXT),
            image_token_id=IMAGE,
            vision_feature_layer=-1,
        ),
        hf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        processor_class="LlavaProcessor",
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
    )


def llava_onevision(folder):
    grids = {"image_grid_pinpoints": [[32, 32], [64, 64]]}
    save(
        folder,
        hf.LlavaOnevisionConfig(
            vision_config=hf.SiglipVisionConfig(**VISION),
            text_config=hf.Qwen2Config(**TEXT),
            image_token_index=IMAGE,
            video_token_index=VIDEO,
            **grids,
        ),
        hf.LlavaOnevisionImageProcessorPil(size=SQUARE, **grids),
        processor_class="LlavaOnevisionProcessor",
        video_processor={"video_processor_type": "LlavaOnevisionVideoProcessor"},
        num_image_tokens=16,
        vision_feature_select_strategy="full",
    )


def smolvlm2(folder):
    side = {"longest_edge": 32}
    save(
        folder,
        hf.SmolVLMConfig(
            vision_config=VISION,
            text_config=hf.LlamaConfig(**TEXT),
            image_token_id=IMAGE,
            pad_token_id=0,
        ),
        hf.SmolVLMImageProcessorPil(size=side, max_image_size=side, do_image_splitting=False),
        processor_class="SmolVLMProcessor",
        video_processor={"video_processor_type": "SmolVLMVideoProcessor"},
        image_seq_len=4,
    )


JUDGES = [qwen2_5_vl, qwen3_vl, internvl, gemma3, gemma4, llava, llava_onevision, smolvlm2]


def siglip(folder):
    """The first SigLIP, whose only tokenizer file is a SentencePiece model."""
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a dog", "a cat"]),
        model_writer=pieces,
        model_type="char",
        minloglevel=2,
    )
    torch.manual_seed(0)
    text = {**LAYERS, "vocab_size": 16, "bos_token_id": 1, "eos_token_id": 2}
    hf.SiglipModel(hf.SiglipConfig(text_config=text, vision_config=VISION)).save_pretrained(folder)
    (folder / "spiece.model").write_bytes(pieces.getvalue())
    words = hf.SiglipTokenizer(str(folder / "spiece.model"))
    hf.SiglipProcessor(hf.SiglipImageProcessorPil(size=SQUARE), words).save_pretrained(folder)


def thinker(folder):
    """Taught to say yes of a red image and no of a blue one, and never to finish a thought."""
    llava(folder)
    (folder / "chat_template.jinja").write_text(template(ending=THINKS_UNLESS_TOLD))
    processor = hf.AutoProcessor.from_pretrained(folder)
    model = hf.AutoModelForImageTextToText.from_pretrained(folder)
    thought = "ponder " * 6
    lessons = [
        (colour, f"<image> a dog {ending} {reply}")
        for colour, answer in [("red", "Yes , there is a dog </s>"), ("blue", "No </s>")]
        for ending, reply in [
            ("answer", answer),
            ("<think> </think>", answer),
            ("<think>", thought),
            ("ponder", thought),
        ]
    ]
    batch = processor(
        images=[Image.new("RGB", (32, 32), colour) for colour, _ in lessons],
        text=[text for _, text in lessons],
        padding=True,
        return_tensors="pt",
    )
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    labels[labels == IMAGE] = -100
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(80):
        optimizer.zero_grad()
        model(**batch, labels=labels).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
