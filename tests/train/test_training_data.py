"""From clips to batches, and the loss."""

import logging
import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support.tiny_models import StandInCodec
from support.training_runs import TINY_RUN

from permavid import World
from permavid.camera.rays import plucker_rays, with_references
from permavid.errors import InputError
from permavid.generation.conditioning import to_clip
from permavid.generation.placement import CPU
from permavid.generation.wan import PermaVid
from permavid.memory import Reference, Retrieval
from permavid.memory.repair import reference_pictures
from permavid.train.clips import find_clips
from permavid.train.config import load_config
from permavid.train.data.batches import Batch, Batcher
from permavid.train.data.feed import Feed, Schedule, usable
from permavid.train.data.samples import Samples, Ticket, draw_modalities, mirrored
from permavid.train.data.windows import Windows, slots_of
from permavid.train.denoiser import FlowMatching


@pytest.fixture(scope="module")
def clips(data):
    return find_clips(data).clips


@pytest.fixture
def config(data, tmp_path):
    settings = {"data": data, "out": tmp_path, "size": (64, 32), "frames": 17, "references": 3, "start_draws": 3}
    return load_config(settings=TINY_RUN | settings)


def sample_with(config, clip, as_depth):
    samples, slot = Samples(config), slots_of(config)[0]
    drawn = (samples[Ticket(clip, slot, serial)] for serial in range(100))
    sample = next(sample for sample in drawn if (sample.as_depth == as_depth).all())
    return sample, Windows(config).find(clip, slot)


class CodecOnly(StandInCodec):
    has_camera = True


def world_before(window, clip):
    seen = range(window.start + 1)
    return World.from_footage(clip.frames(seen), clip.depths(seen), clip.path[: window.start + 1])


def test_depth_references_are_those_of_inference_but_for_their_gray_scale(config, clips):
    """A depth video's scale spans 48 frames, some of which a world at the window's start has yet to see."""
    sample, window = sample_with(config, clips[0], as_depth=True)
    references = [Reference(frame, "depth") for frame in window.references]
    pictures = reference_pictures(world_before(window, clips[0]).memory, references, Retrieval())
    for picture, reference in zip(pictures, sample.references, strict=True):
        assert np.corrcoef(picture.ravel(), reference.ravel())[0, 1] > 0.999


def test_a_sample_is_conditioned_as_inference_would_be(config, clips):
    clip = clips[0]
    sample, window = sample_with(config, clip, as_depth=False)
    world = world_before(window, clip)
    expected = PermaVid(CodecOnly(), Retrieval(budget=3, fill=True)).condition(world.request(sample.path))
    batch = Batcher(StandInCodec().encode, None, CPU)([sample])
    assert batch.references == 3 and torch.equal(batch.context, expected.context)
    rays = [
        plucker_rays(with_references(path, poses)[0], (8, 4))
        for path, poses in ((batch.paths[0], batch.reference_poses[0]), (expected.path, expected.reference_poses))
    ]
    assert torch.allclose(*rays, atol=1e-5)
    truth = StandInCodec().encode(to_clip(clip.frames(range(window.start, window.start + 17))))
    assert torch.equal(batch.latents, torch.cat([expected.reference_latents, truth], dim=2))


def test_a_clip_without_metric_depth_retrieves_by_pose_and_decodes_only_its_sample(config, clips, monkeypatch):
    from permavid.train.clips import clip as reader

    decoded, read = [], reader.read_frames
    monkeypatch.setattr(reader, "read_frames", lambda video, numbers: decoded.extend(numbers) or read(video, numbers))
    clip, slots = replace(clips[1], metric_depth=None), slots_of(config)
    sample, window = Samples(config)[Ticket(clip, slots[0], 0)], Windows(config).find(clip, slots[0])
    assert len(sample.references) == 3 and max(window.references) < window.start
    assert sorted(decoded) == sorted({*window.references, *range(window.start, window.start + 17)})


def test_references_are_rgb_depth_and_mixed_as_40_40_20():
    rng = np.random.default_rng(0)
    counts = Counter(int(draw_modalities(3, rng).sum()) for _ in range(4000))
    assert np.allclose([counts[0], counts[3], counts[1] + counts[2]], [1600, 1600, 800], atol=100)


def test_the_papers_presets_draw_every_length_and_count():
    slots = slots_of(load_config(settings={"preset": "memory", "data": "d", "out": "o"}))
    assert Counter(slot.frames for slot in slots) == dict.fromkeys(range(25, 82, 4), 2)
    assert Counter(slot.references for slot in slots) == dict.fromkeys(range(1, 11), 3)


def test_an_epoch_has_each_window_once_however_it_is_shared(config, clips):
    schedule = Schedule(clips, slots_of(config), batch=4, seed=0)
    tickets = [ticket for step in range(2) for ticket in schedule.step(step)]
    assert len({(ticket.clip, ticket.slot) for ticket in tickets}) == 8
    shares = [ticket for rank in range(2) for batch in schedule.share(range(2), 1, rank, 2) for ticket in batch]
    assert Counter(shares) == Counter(tickets)


def test_unsuitable_clips_are_named_and_counted(config, clips, caplog):
    given = [clips[0], replace(clips[1], path=clips[1].path[:20]), replace(clips[2], depth_video=None)]
    with caplog.at_level(logging.WARNING):
        assert usable(given, slots_of(config)) == [clips[0]]
    assert all(text in caplog.text for text in (clips[1].name, clips[2].name, "20 posed frames", "no depth", "2 of 3"))


def test_a_clip_that_breaks_during_a_run_is_named_in_one_line(config, data, tmp_path):
    shutil.copytree(data, tmp_path / "copy")
    feed = Feed(config.model_copy(update={"data": tmp_path / "copy", "workers": 1, "batch_size": 4}))
    feed.clips[2].video.write_bytes(b"")
    with pytest.raises(InputError, match=f"^The clip {feed.clips[2].name} can't be read[^\n]*$"):
        list(feed.batches(range(1)))


def test_preloading_changes_no_sample(config):
    plain, held = (
        next(Feed(config.model_copy(update={"preload": preload, "augment": True, "batch_size": 6})).batches(range(1)))
        for preload in (False, True)
    )
    for one, other in zip(plain, held, strict=True):
        assert np.array_equal(one.frames, other.frames) and np.array_equal(one.references, other.references)


def test_a_mirrored_sample_has_mirrored_rays(config, clips):
    sample = sample_with(config, clips[0], False)[0]
    paths = (with_references(one.path, one.reference_poses)[0] for one in (sample, mirrored(sample)))
    rays, flipped = (plucker_rays(path, (8, 4)).view(6, -1, 4, 8) for path in paths)
    signs = torch.tensor([1, -1, -1, -1, 1, 1]).view(6, 1, 1, 1)  # A moment is a pseudovector.
    assert torch.allclose(flipped, rays.flip(-1) * signs, atol=1e-5)
    assert np.array_equal(mirrored(sample).frames, sample.frames[:, :, ::-1])


@pytest.mark.golden
def test_noise_levels_and_weights_are_the_authors(golden):
    expected, loss = load_file(golden / "training_schedule.safetensors"), FlowMatching(5, True, torch.float32, 0)
    assert torch.allclose(loss.sigmas, expected["sigmas"], atol=1e-6)
    assert torch.allclose(loss.weights, expected["weights"], atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_loss_is_the_weighted_error_of_the_velocity_on_all_frames(dtype):
    clean, loss, seen = torch.randn(6, 16, 3, 2, 2), FlowMatching(5, True, dtype, 0), []
    batch = Batch(clean, clean, [], None, references=1, serials=list(range(6)))

    def wrong_on_the_reference(noisy, timesteps, batch):
        seen.extend([timesteps, (timesteps[:, None] - loss.sigmas * 1000).abs().argmin(dim=1)])
        return (noisy - clean) / loss.sigmas[seen[1]].view(-1, 1, 1, 1, 1) + torch.tensor([3.0, 0, 0]).view(3, 1, 1)

    value = loss(wrong_on_the_reference, batch)
    assert value == pytest.approx(3 * loss.weights[seen[1]].mean().item(), rel=1e-4)
    assert torch.equal(seen[0], seen[0].bfloat16().float()) == (dtype == torch.bfloat16)
