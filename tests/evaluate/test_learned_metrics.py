import venv
from urllib.error import URLError

import numpy as np
import pytest
import torch
import torchvision
import transformers
from support.posed_clips import filmed, footage

from permavid.evaluate import evaluate
from permavid.evaluate.footage import Change
from permavid.evaluate.learned import DIMENSIONS, PYTHON
from permavid.media.video import count_frames


def relit(prompt):
    path, images, depths = filmed()
    edit = Change(30, "global", images[30] // 2, images[30], depths[0] > 0, depths[:2], prompt)
    return footage(path, images, edits=[edit]), images


def test_lpips_is_torchmetrics_own_figure(monkeypatch):
    from torchmetrics.functional.image import learned_perceptual_image_patch_similarity as lpips

    with torch.device("meta"):
        network = torchvision.models.alexnet()
    torch.manual_seed(0)
    for weights in network.features.to_empty(device="cpu").parameters():
        torch.nn.init.normal_(weights, std=0.05)
    monkeypatch.setattr(torchvision.models, "alexnet", lambda **_: network)
    path, images, _ = filmed([0, 40, 80, 40, 0])
    images[4] = images[2]
    a, b = torch.from_numpy(images[[0, 4]]).permute(0, 3, 1, 2)[:, None] / 255
    by_frame = evaluate(footage(path, images), ["lpips"], device="cpu").scores["recall.lpips"].by_frame
    assert by_frame == pytest.approx({3: 0, 4: float(lpips(a, b, normalize=True))}, abs=1e-5) and by_frame[4] > 0.01


def test_clip_similarity_is_the_models_cosine(tmp_path):
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = sizes | {"vocab_size": len(tokens), "bos_token_id": 52, "eos_token_id": 53}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=sizes)).eval()
    tokenizer = transformers.CLIPTokenizer({token: number for number, token in enumerate(tokens)}, [])
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    clip, images = relit("at dusk")
    logits = model(**processor(text=["at dusk"], images=list(images[30:]), return_tensors="pt")).logits_per_image
    score = evaluate(clip, ["clip"], clip_model=tmp_path, device="cpu").scores["clip.similarity"]
    assert score.value == pytest.approx(100 * (logits / model.logit_scale.exp()).mean().item(), abs=1e-3)
    assert evaluate(relit("very " * 200)[0], ["clip"], clip_model=tmp_path, device="cpu").missing == {}


VBENCH = """
import json, shutil

class VBench:
    def __init__(self, device, full_info_dir, output_path):
        self.folder = output_path

    def evaluate(self, videos_path, name, dimension_list, mode):
        assert mode == "custom_input"
        shutil.copy(videos_path, __file__ + ".mp4")
        results = {dimension: [number / 10, []] for number, dimension in enumerate(dimension_list)}
        with open(f"{self.folder}/{name}_eval_results.json", "w") as file:
            json.dump(results, file)
"""


def test_vbench_is_handed_the_whole_video_in_its_own_environment(monkeypatch, tmp_path):
    venv.create(tmp_path, symlinks=True)
    packages, video = next(tmp_path.glob("lib/*/site-packages")), footage(*filmed()[:2])
    monkeypatch.setenv(PYTHON, str(tmp_path / "bin" / "python"))
    (packages / "torch.py").write_text("device = str")
    assert "No module named 'vbench'" in evaluate(video, ["vbench"], device="cpu").missing["vbench.average"]
    (packages / "vbench.py").write_text(VBENCH)
    result = evaluate(video, ["vbench"], device="cpu").as_json()["vbench"]
    assert result == pytest.approx(dict(zip(DIMENSIONS, np.arange(6) / 10, strict=True)) | {"average": 0.25})
    assert count_frames(packages / "vbench.py.mp4") == 41


def test_what_cannot_be_had_is_missing_and_the_rest_is_scored(monkeypatch, tmp_path):
    def offline(**_):
        raise URLError("no route")

    monkeypatch.setattr(torchvision.models, "alexnet", offline)
    monkeypatch.delenv(PYTHON, raising=False)
    result = evaluate(relit("at dusk")[0], clip_model=tmp_path / "absent", device="cpu").as_json()
    assert result["recall"] == {"psnr": 100, "ssim": 1, "lpips": None, "pairs": 9}
    needs = {"recall.lpips": "AlexNet", "clip.similarity": "absent"}
    for key, cause in (needs | {"vbench.average": "vbench", "depth.psnr": "depth model"}).items():
        assert cause in result["missing"][key]
