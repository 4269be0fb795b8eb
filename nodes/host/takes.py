"""The takes of a script node, so that a change reruns the script only from there, and going back reruns nothing.

ComfyUI's cache can't serve for this: it drops an expanded node's results as soon as a run goes by without them.
"""

from collections.abc import Hashable, Iterator
from weakref import WeakKeyDictionary

from ...permavid.store.history import leads_to
from ...permavid.store.take import Take
from ...permavid.world import World
from . import folders

MOST_TAKES = 24


class Takes:
    """They last as long as the world that the script starts from. Their frames are temporary files."""

    _of_start: WeakKeyDictionary[World, dict[Hashable, "Takes"]] = WeakKeyDictionary()

    def __init__(self) -> None:
        self._takes: list[Take] = []

    @classmethod
    def of(cls, start: World, node: Hashable) -> "Takes":
        return cls._of_start.setdefault(start, {}).setdefault(node, cls())

    @classmethod
    def all_from(cls, start: World) -> tuple[Take, ...]:
        """Every node's, since what one has made another needn't."""
        return tuple(take for takes in list(cls._of_start.get(start, {}).values()) for take in takes)

    def __iter__(self) -> Iterator[Take]:
        """The one that was used last comes first."""
        return iter(self._takes)

    def keep(self, world: World) -> None:
        records = world.memory.records
        whole = next((take for take in self if leads_to(records, take.records)), world.take)
        others = [take for take in self if not leads_to(take.records, whole.records)]
        self._takes = [whole, *others][: 1 if folders.disk_is_filling() else MOST_TAKES]
