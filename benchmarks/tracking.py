"""How well poses, the lens and depth are measured: python -m benchmarks.tracking DATA [TABLE ...]

DATA holds `rgbd/lounge-walk`, a recording with video.mp4, depth/ and cameras.json, and `predicted`, with a folder for
each clip that holds video.mp4 and videos of its inverse depth. The `clip` table compares with pycolmap, if installed.
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from support.corridor import Corridor
from support.flaws import as_predicted, scaled_motion
from support.measures.geometry import fit_of
from support.measures.miniature import MINIATURE, psnr
from support.measures.tracking import STEPS, lazy_run, overshoot_errors, scale_after_30_metres
from support.truth import Footage, path_error

from permavid import CameraPath, World
from permavid.evaluate.ablation.probe import DepthProbe
from permavid.evaluate.ablation.stage import Staging
from permavid.evaluate.ablation.study import load_miniature
from permavid.generation.diffusers_wan.sources import ModelSources
from permavid.generation.wan import make_generator
from permavid.media.depth_maps import DepthMaps
from permavid.media.images import write_image
from permavid.media.video import read_frames
from permavid.scenes import make_scene
from permavid.tracking.chunks import measure_chunk
from permavid.tracking.views import View


def predicted(data: Path) -> Iterator[str]:
    """Start a world from each clip, and see how well its poses and depth carry one frame onto another."""
    for file in sorted(data.glob("predicted/*/depth*.mp4")):
        images, began = np.stack(list(read_frames(file.with_name("video.mp4")))), time.process_time()
        world = World.from_footage(images, DepthMaps.open(file, "inverse"))
        seconds, depths = time.process_time() - began, [np.float32(world.memory.depth(n)) for n in range(len(world))]
        fit = fit_of(images, depths, world.path)
        figures = *np.quantile(fit.pixels, (0.5, 0.9)), *np.quantile(fit.depth, (0.5, 0.9)), fit.psnr, seconds
        sentence = "points {:.2f} px off (a tenth {:.2f}), depth {:.1%} ({:.1%}), warp {:.1f} dB, {:.1f} CPU-s"
        yield f"{file.parent.name}, {file.stem}: {sentence.format(*figures)}"


def real(footage: Footage) -> Iterator[str]:
    rng = np.random.default_rng(0)
    for name, depths in (("sensor", footage.depths), ("flawed", [as_predicted(one, rng) for one in footage.depths])):
        errors = overshoot_errors(footage, depths, range(len(footage) - STEPS)) * (1, 100)
        yield (
            "Real frames, {} depth, {} stretches: median {:.2f}° and {:.1f} cm, worst {:.2f}° and {:.1f} cm".format(
                name, len(errors), *np.median(errors, axis=0), *errors.max(axis=0)
            )
            + f"; {(errors[:, 0] > 2).sum()} above 2°"
        )


def lazy(footage: Footage) -> Iterator[str]:
    scenes = [*(make_scene(seed, kind) for seed in (101, 102, 103) for kind in ("room", "outdoor")), Corridor(101)]
    for measure in (True, False):
        degrees, scores = np.array([lazy_run(scene, seed, (416, 240), measure) for seed, scene in enumerate(scenes)]).T
        kept = f"kept pixels {scores.mean():.1f} dB, worst scene {scores.min():.1f}"
        yield f"70 to 100% of each move, {'' if measure else 'not '}measured: worst pose {degrees.max():.2f}°; {kept}"


def clip(footage: Footage) -> Iterator[str]:
    true, focal, began = footage.path.camera_to_world[:, :3, 3], footage.path.intrinsics[0, 0], time.process_time()
    path = World.from_footage(footage.images, footage.depths).path
    seconds, found = time.process_time() - began, path.camera_to_world[:, :3, 3]
    lens = f"focal length {path.intrinsics[0, 0] / focal - 1:+.1%}"
    yield f"PermaVid: {len(path)} frames, {100 * path_error(found, true):.1f} cm RMS, {lens}, {seconds:.1f} CPU-s"
    if find_spec("pycolmap"):
        frames, positions, pixels, theirs = _colmap(footage.images)
        lens = f"focal length {pixels / footage.images.shape[2] / focal - 1:+.1%}"
        error = f"{100 * path_error(positions, true[frames], scaled=True):.1f} cm RMS"
        took = f"{theirs:.1f} CPU-s ({theirs / seconds:.1f}×)"
        yield f"pycolmap, largest model: {len(frames)} frames, {error}, {lens}, {took}"
        yield f"PermaVid on those frames: {100 * path_error(found[frames], true[frames], scaled=True):.1f} cm RMS"


def speed(footage: Footage) -> Iterator[str]:
    sent = CameraPath.from_script("forward 2 and turn left 30")
    images, depths = Corridor().render(scaled_motion(sent, 0.8), (832, 480))
    began = time.process_time()
    measure_chunk(map(View.of, images, depths), sent)
    yield f"Measuring 49 frames of 832×480: {time.process_time() - began:.2f} CPU-s"


def scale(footage: Footage) -> Iterator[str]:
    for name, degraded in (("exact", False), ("flawed", True)):
        scales = ", ".join(f"{scale_after_30_metres(seed, (208, 112), degraded):.3f}" for seed in (101, 102, 103))
        yield f"Scale after 30 m, {name} depth up to scale and shift: {scales}"


def miniature(footage: Footage, scenes: int = 20) -> Iterator[str]:
    """The trained miniature goes out and comes back. The way back is compared with the way out, pose for pose."""
    backbone = load_miniature(ModelSources(checkpoint=MINIATURE), "cpu", None)
    probe, generator = DepthProbe((64, 32)), make_generator(backbone)
    out = CameraPath.from_script("right-17-4, w-17-0.1, right-17-4")
    path = CameraPath.concatenate([out, out[-2::-1]])
    for measure in (True, False):
        scores = []
        for seed in range(scenes):
            stage = Staging.of(seed, (64, 32))
            world = stage.world(stage.turning(np.zeros(1)))
            with patch("permavid.engine.intake.LEAST_SIDE", 0):  # By default, frames this small are not measured.
                world = world.move(path, generator, predictor=probe, seed=seed, measure_poses=measure)
            back = [psnr(world.frame(frame), world.frame(-1 - frame)) for frame in range(len(out) - 16)]
            scores.append((np.mean(back), back[0]))
        revisits, start = np.mean(scores, axis=0)
        yield f"The miniature, {'' if measure else 'not '}measured: revisits {revisits:.2f} dB, start {start:.2f} dB"


def _colmap(images: np.ndarray) -> tuple[list[int], np.ndarray, float, float]:
    import pycolmap

    pycolmap.logging.minloglevel = 3
    with tempfile.TemporaryDirectory() as name:
        database, pictures = Path(name, "features.db"), Path(name, "images")
        for number, image in enumerate(images):
            write_image(pictures / f"{number:06}.png", image)
        began, lens = time.process_time(), {"camera_model": "SIMPLE_PINHOLE"}
        pycolmap.extract_features(database, pictures, camera_mode=pycolmap.CameraMode.SINGLE, reader_options=lens)
        pycolmap.match_sequential(database)
        models = pycolmap.incremental_mapping(database, pictures, Path(name, "models")).values()
        seconds, model = time.process_time() - began, max(models, key=lambda model: model.num_reg_images())
    posed = {int(image.name[:6]): image.projection_center() for image in model.images.values() if image.has_pose}
    return list(posed), np.array(list(posed.values())), next(iter(model.cameras.values())).params[0], seconds


def main() -> None:
    tables = {table.__name__: table for table in (predicted, real, lazy, clip, speed, scale, miniature)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=list(tables), help=f"any of {', '.join(tables)}")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    cv2.setNumThreads(1)
    footage = Footage.recorded(args.data / "rgbd" / "lounge-walk")
    for name in args.tables:
        for line in predicted(args.data) if name == "predicted" else tables[name](footage):
            print(line, flush=True)


if __name__ == "__main__":
    main()
