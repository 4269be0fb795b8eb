"""List a saved world's takes, go to one, or delete one.

A rerun with a changed step, seed or model makes a new take, which shares all frames before the change with the old one.
`export --take 1 2` puts two side by side.
"""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    parser.add_argument("--use", type=int, metavar="N", help="make this take the current world, and write its video")
    parser.add_argument("--delete", type=int, nargs="+", default=(), metavar="N", help="with the frames only they have")
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    from ..store.history import steps_of
    from ..store.storage import Store
    from ..story.folder import Folder

    store = Store.existing(args.world)
    if args.use is not None or args.delete:
        with Folder.open(args.world) as folder:
            if args.use is not None:
                folder.show(folder.load(folder.store.take(args.use)), args.use)
            if args.delete:
                folder.store.delete(args.delete)
            store = folder.store
    assert store.manifest
    takes, current = [], store.manifest.take
    for number, take in store.takes.items():
        steps = [{"step": one.text, "frame": one.began.frames - 1, "seed": one.seed} for one in steps_of(take.records)]
        takes.append({"take": number, "frames": len(take), "prompt": take.prompt, "steps": steps})
    kept = len(steps_of(store.current.records))
    listed = {"take": current, "frames": len(store.current), "steps": kept, "takes": takes}
    print(json.dumps(listed) if args.json else "\n".join(_lines(listed)))


def _lines(listed: dict[str, Any]) -> Iterator[str]:
    for take in listed["takes"]:
        in_use = take["take"] == listed["take"]
        yield f"Take {take['take']}{' (in use)' * in_use}: {take['frames']} frames, {take['prompt']!r}"
        for number, step in enumerate(take["steps"], 1):
            seed = "" if step["seed"] is None or " seed" in step["step"] else f" (seed {step['seed']})"
            undone = " (undone)" * (in_use and number > listed["steps"])
            yield f"  {number:>3}. from frame {step['frame']}: {step['step']}{seed}{undone}"
