"""How a record of a world's history came about."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, JsonValue, NonNegativeInt

from ..version import VERSION


class Part(BaseModel):
    """The part of one script step that a record holds: its poses `start` to `end`, counted from the step's first.

    An edit or a world's start adds no pose, so both are 0.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    step: str
    start: NonNegativeInt = 0
    end: NonNegativeInt = 0

    @property
    def frames(self) -> int:
        return self.end - self.start


class Recipe(BaseModel):
    """The steps, prompt, seed and settings that made a record. A rerun with the same ones reuses the record."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    parts: tuple[Part, ...] = Field(min_length=1)
    prompt: str
    """The world's prompt when the record was begun."""
    seed: int | None = None
    settings: dict[str, JsonValue] = {}
    found: dict[str, JsonValue] = {}
    """What was measured on the way and is worth knowing later, such as the lens. It decided nothing."""
    version: str = VERSION
    """The version of PermaVid that made the record."""

    @classmethod
    def of_step(cls, step: str, prompt: str, seed: int | None = None, **settings: Any) -> "Recipe":
        return cls(parts=(Part(step=step),), prompt=prompt, seed=seed, settings=settings)

    def with_found(self, found: dict[str, Any]) -> "Recipe":
        return self.model_copy(update={"found": found})

    def same_conditions(self, other: "Recipe") -> bool:
        """Compare prompt, seed and settings. The version is left out, so that an update keeps finished work."""
        # A setting that an earlier release didn't record is the same as one that is off.
        same = all(self.settings.get(name) == other.settings.get(name) for name in self.settings | other.settings)
        return same and (self.prompt, self.seed) == (other.prompt, other.seed)

    def same_work(self, other: "Recipe") -> bool:
        return self.parts == other.parts and self.same_conditions(other)
