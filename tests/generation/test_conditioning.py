import numpy as np
import pytest
import torch
from support.tiny_models import StandInCodec

from permavid.camera import CameraPath
from permavid.errors import InputError
from permavid.generation import conditioning
from permavid.generation.adapter import CameraAdapter, camera_added
from permavid.generation.conditioning import GRAY, Conditioner, to_clip, to_frames
from permavid.strides import WAN

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 32, 48, 3), dtype=np.uint8)


def turn(frames):
    return CameraPath.from_script(f"left-{frames}-1.0")


def test_later_chunks_encode_only_what_is_new():
    codec = StandInCodec()
    conditioner = Conditioner(codec.encode)
    conditioner.from_references(IMAGES[0], IMAGES[1:3], turn(9))
    codec.encoded.clear()
    again = conditioner.from_references(IMAGES[5], IMAGES[1:4].copy(), turn(9))
    assert sorted(codec.encoded) == [1, 9]
    assert torch.equal(
        again.context, Conditioner(codec.encode).from_references(IMAGES[5], IMAGES[1:4], turn(9)).context
    )


def test_the_cache_tells_sizes_apart():
    conditioner = Conditioner(StandInCodec().encode)
    turned = IMAGES[1].reshape(48, 32, 3)
    conditioner.from_references(IMAGES[0], [IMAGES[1]], turn(9))
    assert conditioner.from_references(turned, [turned], turn(9)).size == (32, 48)
    assert conditioner.from_references(turned, [turned], turn(5)).latent_shape == (1, 16, 3, 6, 4)


def test_the_cache_is_bounded_and_keeps_what_is_in_use(monkeypatch):
    monkeypatch.setattr(conditioning, "CACHED_LATENTS", 3)
    codec = StandInCodec()
    conditioner = Conditioner(codec.encode)
    for image in [*IMAGES, IMAGES[0]]:
        conditioner.from_references(IMAGES[0], [image], turn(5))
    assert codec.encoded.count(1) == 7
    assert codec.encoded.count(5) == 7 + 1


def test_the_reference_layout_is_a_case_of_the_control_layout():
    video, mask = np.full((9, 32, 48, 3), GRAY, np.uint8), np.ones((9, 32, 48), bool)
    video[0], mask[0] = IMAGES[0], False
    conditioner = Conditioner(StandInCodec().encode)
    expected = conditioner.from_references(IMAGES[0], [], turn(9)).context
    torch.testing.assert_close(conditioner.from_control(video, mask).context, expected)


@pytest.mark.parametrize("frames", [5, 49, 81])
def test_the_mask_is_folded_as_diffusers_folds_it(frames):
    from diffusers import WanVACEPipeline
    from support.tiny_models import TINY, tiny_vae

    from permavid.generation.diffusers_wan.transformer import new_transformer

    pipeline = WanVACEPipeline(None, None, tiny_vae(), None, new_transformer(TINY))
    mask = np.random.default_rng(0).random((frames, 16, 32)) < 0.5
    found = Conditioner(StandInCodec().encode).from_control(np.zeros((frames, 16, 32, 3), np.uint8), mask)
    assert torch.equal(found.context[:, 32:], pipeline.prepare_masks(torch.tensor(mask)[None, None].float(), [[]]))


def test_pixels_survive_the_round_trip():
    assert np.array_equal(to_frames(to_clip(IMAGES)), IMAGES)


def test_sizes_snap_to_tokens():
    assert [WAN.snapped(size) for size in [(832, 480), (101, 57), (3, 3)]] == [(832, 480), (96, 64), (16, 16)]


def test_a_clip_of_the_wrong_length_is_refused():
    with pytest.raises(InputError, match="4n\\+1"):
        Conditioner(StandInCodec().encode).from_control(IMAGES, np.ones(IMAGES.shape[:3], bool))


def test_a_silent_adapter_gives_zero_and_every_layer_learns():
    torch.manual_seed(0)
    adapter, rays = CameraAdapter.silent(8), torch.randn(2, 24, 2, 32, 32)
    before = [parameter.clone() for parameter in adapter.parameters()]
    assert not adapter(rays, references=1).any()
    optimiser = torch.optim.SGD(adapter.parameters(), lr=0.01)
    for _ in range(3):
        (adapter(rays, references=1) - 1).square().mean().backward()
        optimiser.step()
    assert not any(map(torch.equal, before, adapter.parameters()))


def test_the_camera_hook_is_gone_after_an_error():
    layer = torch.nn.Identity()
    with pytest.raises(KeyboardInterrupt), camera_added(layer, torch.ones(2)):
        assert layer(torch.zeros(2)).tolist() == [1, 1]
        raise KeyboardInterrupt
    assert layer(torch.zeros(2)).tolist() == [0, 0]
