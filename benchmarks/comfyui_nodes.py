"""Each node's CPU time in a real ComfyUI, on a small and a large world: python -m benchmarks.comfyui_nodes

Models are the tests' tiny stand-ins and run on chunks of 5 frames, so their rows say nothing about real weights.
"""

import shutil
from collections.abc import Iterator

import numpy as np
from support.comfy_graph import Node
from support.comfy_rig import CHECKPOINT, Rig
from support.comfy_server import Server, shared_server

from permavid import World

from .speed.support.table import duration

CASES = {"320×176, 97 frames": ((320, 176), 2), "832×480, 481 frames": ((832, 480), 10)}
Rows = Iterator[tuple[str, Node]]


def beginnings(rig: Rig, world: Node, size: tuple[int, int]) -> Rows:
    """From the saved world, and from files that are made of its first chunk."""
    yield "Save World", rig.add("PermaVidSaveWorld", world=world)
    rig.server.run(rig, timeout=3600)
    saved, name = World.load(rig.server.output / "permavid" / "world_00001_"), f"permavid/{size[0]}"
    saved.save(rig.server.input / name / "world")
    saved.path[:49].save(rig.server.input / name / "poses.txt")
    for frame in range(49):
        np.save(rig.server.input / name / f"{frame}.npy", saved.memory.depth(frame))
    yield "Load World", rig.add("PermaVidLoadWorld", name=f"{name}/world")
    yield "Load Camera, 49 poses", (path := rig.add("PermaVidLoadCamera", file=f"{name}/poses.txt"))
    yield "Load Depth, 49 maps", (depth := rig.add("PermaVidLoadDepth", file=f"{name}/"))
    yield "Frames, 49", (frames := rig.add("PermaVidFrames", world=world))
    yield "Start from Footage, 49 frames", rig.add("PermaVidFootage", footage=frames, path=path, depth=depth)
    yield "Current View", (view := rig.add("PermaVidView", world=world))
    yield "Start World", rig.add("PermaVidStart", image=view, depth=view[1])
    yield "Remember, 49 frames", rig.add("PermaVidRemember", world=world, path=path, images=frames)


def edits(rig: Rig, world: Node) -> Rows:
    for name, scope, title in [("bench", "auto", "local"), ("night", "auto", "global"), ("dusk", "grade", "grade")]:
        yield f"Sample Edit, {name}", (image := rig.add("PermaVidSampleEdit", world=world, edit=name))
        yield f"Edit, {title}", rig.add("PermaVidEdit", world=world, image=image, scope=scope)


def replays(rig: Rig, world: Node) -> Rows:
    yield "Cut to Frame", (cut := rig.add("PermaVidCut", world=world, frame=24))
    edit = rig.add("PermaVidEdit", world=cut, image=rig.add("PermaVidSampleEdit", world=cut, edit="bench"))
    yield "Replay, preview", rig.add("PermaVidReplay", world=edit, generator=rig.preview())


def looks(rig: Rig, world: Node) -> Rows:
    yield "Camera Script", (path := rig.path("turn right 60", 49, world=world))
    yield "Move, preview, 49 frames", rig.add("PermaVidMove", world=world, generator=rig.preview(), path=path)
    yield "Retrieve", rig.add("PermaVidRetrieve", world=world, path=path)
    yield "Warp Memory, 49 frames", rig.add("PermaVidWarp", world=world, path=path)
    yield "Memory Banks", rig.add("PermaVidBanks", world=world)
    yield "Inspect Memory", rig.add("PermaVidInspect", world=world, path=path)
    yield "Evaluate", rig.add("PermaVidEvaluate", world=world)
    yield "World to Video", rig.add("PermaVidVideo", world=world)
    yield "Save Camera", rig.add("PermaVidSaveCamera", path=rig.add("PermaVidView", world=world, frame=0)[3])
    yield "Export for Splats", rig.add("PermaVidExportSplat", world=world)


def models(rig: Rig, world: Node) -> Rows:
    yield "Load Checkpoint, tiny", (model := rig.checkpoint())
    yield "Camera Adapter, tiny", rig.add("PermaVidCameraAdapter", model=rig.stock(), adapter=CHECKPOINT)
    yield "Wan Generator, tiny", (generator := rig.wan(model))
    yield "Condition, tiny", rig.add("PermaVidCondition", world=world, generator=generator, path=rig.path("turn left"))
    yield "Move, tiny Wan", rig.move(world, generator)
    yield "Load Depth Model, tiny", (depth_model := rig.depth_model())
    images = rig.add("PermaVidFrames", world=world, count=5)
    yield "Estimate Depth, tiny", rig.add("PermaVidEstimateDepth", depth_model=depth_model, images=images)


def measure(server: Server, size: tuple[int, int], chunks: int) -> dict[str, float]:
    """One chunk is filmed, and the rest go back and forth through it."""
    server.post("/free", {"free_memory": True})
    rig = Rig(server)
    filmed = rig.script(rig.sample(*size), rig.scene[1], "turn right 60", frames=49)
    moves = (["turn left 60", "turn right 60"] * chunks)[: chunks - 1]
    world = rig.script(filmed, rig.preview(), ", ".join(moves), frames=49)
    rows = {"Sample Scene": rig.scene, "Run Script, preview, all but 49 frames": world}
    rows |= [*beginnings(rig, world, size), *edits(rig, world), *replays(rig, world), *looks(rig, world)]
    rows |= models(rig, world)
    for node in rows.values():
        if server.schemas[rig[node.id]["class_type"]]["output"]:
            rig.add("TestSink", value=node)
    server.run(rig, timeout=3600)
    for folder in (server.input, server.output):
        shutil.rmtree(folder / "permavid")
    seconds = server.stats["seconds"]
    return {title: seconds[node.id] for title, node in rows.items()}


def main() -> None:
    small, large = (measure(shared_server(), *case) for case in CASES.values())
    print(f"| Node | {' | '.join(CASES)} |\n| --- | --- | --- |")
    for title in small:
        print(f"| {title} | {duration(small[title])} | {duration(large[title])} |")


if __name__ == "__main__":
    main()
