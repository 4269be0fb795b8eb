"""Whether a video model does what the `vace` generator counts on: fill holes, keep pixels and follow the camera."""

import base64
import html
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from permavid import CameraPath
from permavid.generation.conditioning import GRAY
from permavid.generation.control import Control, control_for
from permavid.geometry.projection import between, invert, pixels, project
from permavid.media.filters import grow

MOST_GRAY = 0.2
"""The share of the holes that may be as gray as they were. Real things are sometimes gray too."""
LEAST_DECIBELS = 24
"""VACE's published examples give kept pixels back at 29 to 36 dB, at half size."""
FOLLOWED = (0.75, 1.25)
"""The least and the most of the asked motion that the picture may show."""


@dataclass(frozen=True)
class Shot:
    name: str
    path: CameraPath
    control: Control
    frames: np.ndarray

    @cached_property
    def holes(self):
        return (self.control.video == GRAY).all(axis=3) & self.control.mask

    @property
    def gray(self):
        """The share of the holes that came back gray, or 0 if there were next to none."""
        holes = self.holes
        return (np.abs(self.frames[holes].astype(int) - GRAY).max(axis=1) <= 8).mean() if holes.mean() > 0.005 else 0

    @property
    def decibels(self):
        """The PSNR of the kept pixels at half size."""
        kept = halved(self.control.mask * np.uint8(255)) == 0
        return cv2.PSNR(halved(self.frames)[kept], halved(self.control.video)[kept])

    @property
    def followed(self):
        """The share of the asked motion that best lines frames up with those four later. It uses no tracking code."""
        size, shares = self.frames.shape[2:0:-1], np.linspace(0, 1.5, 16)
        errors = np.zeros(len(shares))
        for frame in range(0, len(self.frames) - 4, 4):
            points = pixels(invert(self.control.metres[frame]))
            moved = np.array(project(between(self.path[frame], self.path[frame + 4])[0], points)[:2])
            usable = (points[3] > 0) & (np.abs(moved - 0.5) < 0.5).all(axis=0)
            usable &= ~grow(
                self.holes[frame] | self.holes[frame + 4], size[0] / 16
            ).ravel()  # What is left in holes has its own check.
            for number, share in enumerate(shares):
                places = ((points[:2] + share * (moved - points[:2])).T * size - 0.5).reshape(*size[::-1], 2)
                back = cv2.remap(self.frames[frame + 4], places.astype(np.float32), None, cv2.INTER_LINEAR)
                errors[number] += cv2.absdiff(back, self.frames[frame]).reshape(-1, 3)[usable].sum()
        return shares[errors.argmin()]

    @cached_property
    def checks(self):
        """Each check's figure in words, and whether it passes."""
        gray, decibels, followed = self.gray, self.decibels, self.followed
        return {
            "holes": (f"{gray:.0%} of the holes are still gray", gray <= MOST_GRAY),
            "kept pixels": (f"kept pixels come back at {decibels:.1f} dB", decibels >= LEAST_DECIBELS),
            "camera": (f"the picture shows {followed:.0%} of the asked motion", FOLLOWED[0] <= followed <= FOLLOWED[1]),
        }


def halved(frames):
    return np.array([cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for frame in frames])


def film(world, generator, predictor=None, frames=49):
    """Push in, return and look beyond the picture, turn the place to night, and turn back over what was seen by day."""
    depth, shots = world.memory.depth(0), []
    reach = 0.4 * np.quantile(depth[depth > 0], 0.3)

    def move(name, start, script):
        path = CameraPath.from_script(f"{script} for {frames} frames")
        request = start.request(path)
        chunk, control = generator.generate(request), control_for(request, overlap=1)
        size = control.mask.shape[:0:-1]
        shots.append(Shot(name, request.path, control, np.array([cv2.resize(one, size) for one in chunk.frames])))
        return start.remember(path, chunk, predictor=predictor)

    world = move("push in", world, f"forward {reach:.3f}")
    world = move("return", world, f"back {reach:.3f} and turn right 30")
    night = (world.view * [0.45, 0.55, 0.9]).astype(np.uint8)
    move("after an edit", world.edit(night, scope="global", prompt=f"{world.prompt}, at night"), "turn left 30")
    return shots


def faults(shots):
    """The words of each failed check, by the check's name and the shot's."""
    return {(check, shot.name): words for shot in shots for check, (words, passes) in shot.checks.items() if not passes}


def write_page(file, shots, heading):
    """One page that holds its pictures: for each shot, what the model was shown above what it made."""
    parts = [f"<!doctype html><meta charset='utf-8'><title>PermaVid</title><h1>{html.escape(heading)}</h1>"]
    for shot in shots:
        shown = np.linspace(0, len(shot.frames) - 1, 5).round().astype(int)
        sheet = np.vstack([np.hstack(list(frames[shown])) for frames in (shot.control.video, shot.frames)])
        jpeg = base64.b64encode(cv2.imencode(".jpg", sheet[..., ::-1])[1]).decode()
        lines = [f"<li>{'Passed' if passes else '<b>Failed</b>'}: {words}" for words, passes in shot.checks.values()]
        parts.append(f"<h2>{shot.name}</h2><ul>{''.join(lines)}</ul>")
        parts.append(f"<img width='100%' alt='Shown above, made below' src='data:image/jpeg;base64,{jpeg}'>")
    file.write_text("\n".join(parts), encoding="utf-8")
