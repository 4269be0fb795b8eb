"""The editor and the captioner, on tiny random models of the real classes."""

import gc

import numpy as np
import pytest
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

from permavid.errors import InputError
from permavid.generation.captions import QwenCaptioner
from permavid.generation.editor import QwenEditor

IMAGE = np.random.default_rng(0).integers(0, 256, (48, 96, 3), dtype=np.uint8)
SPECIAL = [
    "<|endoftext|>",
    "<|im_start|>",
    "<|im_end|>",
    "<|vision_start|>",
    "<|vision_end|>",
    "<|image_pad|>",
    "<|video_pad|>",
]
VOCABULARY = {token: index for index, token in enumerate([*SPECIAL, *sorted(ByteLevel.alphabet())])}
TOKEN_IDS = {"vision_start_token_id": 3, "vision_end_token_id": 4, "image_token_id": 5, "video_token_id": 6}
TEXT = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "bos_token_id": 0,
    "eos_token_id": 2,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [1, 1, 2]},
}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16}
CHAT = (
    "{% for part in messages[0].content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}{% endfor %}"
)


def tokenizer():
    return transformers.Qwen2Tokenizer(vocab=VOCABULARY, merges=[], extra_special_tokens=SPECIAL[1:])


def image_processor(patch):
    return transformers.Qwen2VLImageProcessor(patch_size=patch, size={"shortest_edge": 1024, "longest_edge": 8192})


def write_editor(folder):
    import diffusers

    config = transformers.Qwen2_5_VLConfig(text_config=TEXT, vision_config=VISION, **TOKEN_IDS)
    transformer = diffusers.QwenImageTransformer2DModel(
        num_layers=1, attention_head_dim=16, num_attention_heads=1, joint_attention_dim=16, axes_dims_rope=(8, 4, 4)
    )
    diffusers.QwenImageEditPipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(),
        diffusers.AutoencoderKLQwenImage(base_dim=2, num_res_blocks=1),
        transformers.Qwen2_5_VLForConditionalGeneration(config),
        tokenizer(),
        transformers.Qwen2VLProcessor(image_processor(14), tokenizer(), transformers.Qwen2VLVideoProcessor()),
        transformer,
    ).save_pretrained(folder)


def write_captioner(folder):
    vision = VISION | {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
    config = transformers.Qwen3VLConfig(text_config=TEXT | {"head_dim": 8}, vision_config=vision, **TOKEN_IDS)
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    parts = image_processor(16), tokenizer(), transformers.Qwen3VLVideoProcessor()
    transformers.Qwen3VLProcessor(*parts, chat_template=CHAT).save_pretrained(folder)


def qwen_models_alive():
    return [thing for thing in gc.get_objects() if type(thing).__name__.endswith("VLForConditionalGeneration")]


def test_the_editor_follows_its_prompt_and_keeps_no_weights(tmp_path, monkeypatch):
    from diffusers.pipelines.qwenimage import pipeline_qwenimage_edit as pipeline

    # The pipeline always works at a megapixel, which is slow on a CPU.
    dimensions = pipeline.calculate_dimensions
    monkeypatch.setattr(pipeline, "calculate_dimensions", lambda area, ratio: dimensions(2048, ratio))
    torch.manual_seed(0)
    write_editor(tmp_path)
    editor = QwenEditor(tmp_path, "cpu", steps=2)
    edited = editor(IMAGE, "make it evening")
    assert (edited.shape, edited.dtype) == ((32, 64, 3), np.uint8)
    assert not qwen_models_alive()
    assert np.array_equal(edited, editor(IMAGE, "make it evening"))
    assert not np.array_equal(edited, editor(IMAGE, "add {snow}"))
    assert not np.array_equal(edited, editor(IMAGE, "make it evening", seed=1))


def test_another_kind_of_model_is_no_editor(tmp_path):
    (tmp_path / "model_index.json").write_text('{"_class_name": "WanVACEPipeline"}')
    with pytest.raises(InputError, match="not a Qwen-Image-Edit model"):
        QwenEditor(tmp_path)(IMAGE, "make it evening")


def test_the_caption_is_one_repeatable_line_without_the_question(tmp_path):
    torch.manual_seed(0)
    write_captioner(tmp_path)
    captioner = QwenCaptioner(tmp_path, "cpu")
    caption = captioner(IMAGE)
    assert caption == captioner(IMAGE) != ""
    assert not any(text in caption for text in ("Describe", "<|", "\n"))
    assert not qwen_models_alive()
