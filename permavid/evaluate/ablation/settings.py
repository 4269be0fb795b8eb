"""What is compared: the paper's kinds of memory, or the `vace` generator with each of its features off in turn."""

from collections.abc import Hashable
from dataclasses import astuple, dataclass, replace
from typing import Protocol

from ...camera import CameraPath
from ...engine.intake import Intake
from ...generation.backbone import Backbone
from ...generation.conditioning import Conditioning
from ...generation.generator import ChunkRequest
from ...generation.wan import PermaVid, Vace, WanGenerator, control_for
from ...limits import OVERLAP
from ...media.filters import Size
from ...memory import Retrieval
from ...strides import WAN, Strides
from ...world import World


class Setting(Protocol):
    @property
    def match_colour(self) -> bool: ...

    @property
    def measure_poses(self) -> bool: ...

    def generator(self, backbone: Backbone, size: Size) -> WanGenerator: ...

    def decided_by(self, world: World, part: CameraPath) -> Hashable:
        """Equal for settings that make the same chunk of this world."""


@dataclass(frozen=True)
class References:
    """Colour matching is off, since it would bring memory to the settings that are meant to lack it."""

    retrieval: Retrieval
    match_colour = False
    measure_poses = True

    def generator(self, backbone: Backbone, size: Size) -> WanGenerator:
        return PermaVid(backbone, self.retrieval)

    def decided_by(self, world: World, part: CameraPath) -> tuple:
        return tuple(world.memory.retrieve(world.request(part).path, self.retrieval))


@dataclass(frozen=True)
class Features:
    measure_poses: bool = True
    overlap: int = OVERLAP
    match_colour: bool = True

    def generator(self, backbone: Backbone, size: Size) -> WanGenerator:
        return _Switched(backbone, self, size)

    def decided_by(self, world: World, part: CameraPath) -> Hashable:
        measures = Intake(measure_poses=self.measure_poses).measures(world.size)
        return replace(self, measure_poses=measures, overlap=1 + world.request(part).lead_in(self.overlap))


class _Switched(Vace):
    """It runs at the model's own size, also in a larger world."""

    def __init__(self, backbone: Backbone, features: Features, size: Size) -> None:
        super().__init__(backbone, overlap=features.overlap)
        self._strides = _OneSize(*astuple(WAN), size=size)

    def condition(self, request: ChunkRequest) -> Conditioning:
        control = control_for(replace(request, strides=self._strides), overlap=self.overlap)
        return self._conditioner.from_control(control.video, control.mask)


@dataclass(frozen=True, kw_only=True)
class _OneSize(Strides):
    size: Size

    def snapped(self, size: tuple[float, float]) -> Size:
        return self.size


MEMORIES = {
    "disentangled": References(Retrieval(fill=False)),
    "entangled": References(Retrieval(fill=False, memory="entangled")),
    "none": References(Retrieval(memory="none")),
    "fill to 10": References(Retrieval(fill=True)),
    "frustum overlap": References(Retrieval(fill=False, use_depth=False)),
}
FEATURES = {
    "the defaults": Features(),
    "poses not measured": Features(measure_poses=False),
    "no overlap": Features(overlap=1),
    "no colour matching": Features(match_colour=False),
}
"""In both, the first is what the others are compared with."""
