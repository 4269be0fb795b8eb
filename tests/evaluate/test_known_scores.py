import numpy as np
import pytest
from skimage import data
from skimage.color import rgb2lab
from skimage.metrics import structural_similarity
from support.posed_clips import OUT, ROOM, SIZE, THERE_AND_BACK, WEIGHTLESS, filmed, footage, turning

from permavid import CameraPath, World
from permavid.evaluate import Footage, evaluate
from permavid.evaluate.score import Estimate
from permavid.evaluate.similarity import ssim
from permavid.generation.generator import Chunk
from permavid.scenes import Scene
from permavid.scenes.edits import local_edit


def scores(clip, metrics=WEIGHTLESS, **options):
    return {key: score.value for key, score in evaluate(clip, metrics, **options).scores.items()}


def continued(world, path, images, depths):
    return world.remember(path, Chunk(images, depths), match_colour=False, measure_poses=False)


def test_a_perfect_return_has_perfect_scores():
    result = evaluate(footage(*filmed()[:2]), WEIGHTLESS).as_json()
    assert result["recall"] == {"psnr": 100, "ssim": pytest.approx(1), "pairs": 20}
    assert result["drift"]["revisits"] == 0 and result["warnings"] == []


def test_a_return_ten_levels_brighter():
    path, images, _ = filmed()
    images[21:] += 10
    result = scores(footage(path, images, joins=[21]))
    assert result["recall.psnr"] == pytest.approx(20 * np.log10(255 / 10))
    first, second = (rgb2lab(part.mean(axis=(1, 2)) / 255).mean(axis=0) for part in (images[:20], images[21:]))
    assert result["drift.revisits"] == pytest.approx(np.linalg.norm(second - first), rel=0.03)


@pytest.mark.parametrize("shape", [(11, 11), (301, 512), (40, 12)])
@pytest.mark.parametrize("white", [False, True])
def test_ssim_is_scikit_images(shape, white):
    photo = np.full((*shape, 3), 254) if white else data.astronaut()[: shape[0], : shape[1]]
    noise = np.random.default_rng(0).normal(0, 1 if white else 12, photo.shape)
    a, b = photo.astype(np.uint8), (photo + noise).clip(0, 255).astype(np.uint8)
    expected = structural_similarity(a, b, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)
    assert ssim(a, b) == pytest.approx(expected, abs=1e-4)


def test_ssim_of_two_plain_pictures_is_its_luminance_term():
    a, b = (np.full((32, 32, 3), level, np.uint8) for level in (50, 100))
    expected = (2 * 50 * 100 + 2.55**2) / (50**2 + 100**2 + 2.55**2)
    assert ssim(a, b) == pytest.approx(expected, abs=1e-4)


def test_the_worst_pair_is_the_spoilt_one():
    path, images, _ = filmed()
    images[21:] += 1
    images[33] = images[33, ::-1]
    worst = evaluate(footage(path, images), ["psnr"]).worst
    assert worst[0].frames == (7, 33) and len(worst) == 3


@pytest.mark.parametrize(("step", "expected"), [(2, 1), (20, 9)])
def test_a_jump_is_the_step_at_a_join_over_the_usual_step(step, expected):
    levels = np.cumsum([0, *[2] * 8, step, *[2] * 7]).astype(np.uint8)
    images = filmed([0])[1] // 2 + levels[:, None, None, None]
    assert scores(footage(turning([0] * 17), images, joins=[9]))["joins.jump"] == pytest.approx(expected)


@pytest.mark.parametrize("fault", ["frozen", "flat"])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_frozen_or_flat_video_gets_no_score(fault, noise):
    path, images, _ = filmed()
    images[:] = images[0] if fault == "frozen" else 90
    images += np.random.default_rng(0).integers(0, 2 * noise + 1, images.shape, np.uint8)
    result = evaluate(footage(path, images), WEIGHTLESS)
    assert result.missing.keys() == result.scores.keys() and fault in result.missing["recall.psnr"]
    assert f"100% of the frames are {fault}" in result.text()


def test_a_camera_at_rest_is_not_a_frozen_video():
    result = evaluate(footage(*filmed([0] * 20)[:2]), WEIGHTLESS)
    assert result.warnings == [] and "visited twice" in result.missing["recall.psnr"]


@pytest.mark.parametrize("action", ["add", "remove", "recolour"])
@pytest.mark.parametrize("reverts", [False, True])
def test_reversion_tells_the_old_look_from_the_new(action, reverts):
    yaw = next(yaw for yaw in range(0, 360, 20) if ROOM.mask(ROOM.objects[-1].name, turning([yaw]), SIZE).mean() > 0.05)
    path, old, old_depths = filmed(THERE_AND_BACK + yaw)
    edit = local_edit(ROOM, path[0], 1, action)
    _, new, depths = filmed(THERE_AND_BACK + yaw, edit.scene)
    world = World.from_footage(old[:1], old_depths[:1], path[0])
    world = world.edit(new[0], (new[0] != old[0]).any(axis=2), depth=depths[0])
    images = np.concatenate([new[:21], (old if reverts else new)[21:]])
    result = scores(Footage.from_world(continued(world, path, images, depths)))
    assert result["reversion.rate"] == reverts and (result["recall.psnr"] < 100) == reverts


def test_reversion_counts_a_return_from_a_step_to_the_side():
    path, old, old_depths = filmed(OUT)
    edit = local_edit(ROOM, path[0], 1, "add")
    path = CameraPath.concatenate([path, Scene.view(0.3, 0).fitted(SIZE[0] / SIZE[1])])
    new, depths = edit.scene.render(path, SIZE)
    world = World.from_footage(old[:1], old_depths[:1], path[0])
    world = world.edit(new[0], edit.mask(path[0], SIZE)[0], depth=depths[0])
    for scene, expected in ((edit.scene, 0), (ROOM, 1)):
        new[-1] = scene.render(path[-1], SIZE)[0][0]
        assert scores(Footage.from_world(continued(world, path, new, depths)))["reversion.rate"] == expected


@pytest.mark.parametrize("reverts", [False, True])
def test_a_removal_is_scored_as_a_local_edit(reverts):
    """Scored as a global edit, it would get figures for depth, and recall would count the visits before it."""
    path, old, old_depths = filmed()
    added = local_edit(ROOM, path[0], 1, "add")
    _, images, depths = filmed(scene=added.scene)
    world = World.from_footage(images, depths, path).remove(added.mask(path, SIZE))
    world = continued(world, path, *((images, depths) if reverts else (old, old_depths)))
    result = evaluate(Footage.from_world(world), WEIGHTLESS)
    assert [(edit.frame, edit.scope) for edit in result.edits] == [(40, "local")]
    assert "depth.psnr" not in result.scores and min(result.scores["recall.psnr"].by_frame) > 40
    assert result.scores["reversion.rate"].value == reverts


def test_a_removal_of_what_has_left_the_picture_gives_nothing_to_score():
    path, images, depths = filmed(OUT)
    masks = np.zeros(depths.shape, bool)
    masks[:3, 20:40, 30:50] = True
    assert Footage.from_world(World.from_footage(images, depths, path).remove(masks)).edits == []


def relit(change_depth):
    path, day, depths = filmed()
    dusk = filmed(scene=ROOM.relight("dusk"))[1]
    world = World.from_footage(day[:21], depths[:21], path[:21]).edit(dusk[20], scope="global")
    return Footage.from_world(continued(world, path[20:], dusk[20:], change_depth(depths[20:])))


def test_depth_across_a_global_edit_ignores_light_and_scale_but_not_shape():
    kept = scores(relit(lambda depths: depths * 2))
    assert kept["depth.psnr"] == 100 and kept["recall.psnr"] is None
    assert scores(relit(lambda depths: depths[..., ::-1]))["depth.psnr"] < 20


@pytest.mark.parametrize("order", [("local", "global"), ("global", "local")])
def test_a_shape_that_was_added_and_kept_costs_no_depth_score(order):
    path, images, depths = filmed()
    world, scene = World.from_footage(images, depths, path), ROOM
    for scope in order:
        scene = scene.relight("dusk") if scope == "global" else local_edit(scene, path[0], 1, "add").scene
        _, images, depths = filmed(scene=scene)
        mask = (images[0] != world.view).any(axis=2) if scope == "local" else None
        world = continued(world.edit(images[0], mask, scope, depth=depths[0]), path, images, depths)
    pairs = list(evaluate(Footage.from_world(world), ["psnr"]).scores["depth.psnr"].by_frame.values())
    assert len(pairs) > 30 and np.median(pairs) == 100
    assert min(pairs) > 55  # The edited frame's depth differs by rounding.


def test_a_depth_model_replaces_the_stored_depth():
    class Ramp:
        metric = False

        def predict(self, frames):
            return np.broadcast_to(np.linspace(1, 2, SIZE[0], dtype=np.float32), frames.shape[:3])

    assert scores(relit(lambda depths: depths[..., ::-1]), predictor=Ramp())["depth.psnr"] == 100


def test_an_interval_is_about_two_standard_errors_wide_on_each_side():
    values = np.random.default_rng(0).normal(20, 3, 100)
    estimate, error = Estimate.of(values.tolist()), 1.96 * values.std() / 10
    assert estimate == pytest.approx((values.mean(), values.mean() - error, values.mean() + error, 100), abs=0.04)
    assert Estimate.of([0.5]).text("{:.0%}") == "50%"
