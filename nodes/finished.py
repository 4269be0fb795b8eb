"""The steps that a script node has finished, so that a change reruns the script only from there.

ComfyUI's cache can't serve for this: it drops an expanded node's results as soon as a run goes by without them.
"""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from ..permavid.memory import Memory
from ..permavid.memory.records import Record
from ..permavid.world import World


@dataclass(frozen=True)
class _Result:
    """A world without its index, which for all of a script's steps would take RAM by the square of their number."""

    key: object
    records: tuple[Record, ...]
    prompt: str
    lens_assumed: bool


class Finished:
    """It lasts as long as the world that the script starts from. A step's key holds all that decides its result."""

    _by_start: WeakKeyDictionary[World, dict[str, "Finished"]] = WeakKeyDictionary()

    def __init__(self) -> None:
        self._results: list[_Result] = []

    @classmethod
    def of(cls, start: World, node_id: str) -> "Finished":
        return cls._by_start.setdefault(start, {}).setdefault(node_id, cls())

    def __len__(self) -> int:
        return len(self._results)

    def add(self, key: object, world: World) -> None:
        self._results.append(_Result(key, world.memory.records, world.prompt, world.lens_assumed))

    def rewind(self, start: World, keys: list[object]) -> World:
        """Forget every step from the first that differs, and return the world before it."""
        pairs = enumerate(zip(self._results, keys, strict=False))
        del self._results[next((number for number, (result, key) in pairs if result.key != key), len(keys)) :]
        if not self._results:
            return start
        last = self._results[-1]
        return replace(
            start, memory=Memory.of(last.records, start.size), prompt=last.prompt, lens_assumed=last.lens_assumed
        )
