"""A whole script in one node.

The node runs its steps until one needs an editor or a captioner. There it expands into ComfyUI's own nodes for those,
followed by a node that takes their results and goes on.
"""

from dataclasses import dataclass, replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder
from torch import Tensor

from ..permavid.camera.script import EditStep, parse_script
from ..permavid.depth import DepthPredictor
from ..permavid.generation.generator import Generator
from ..permavid.story import Models, Run
from ..permavid.story.painting import read_painting
from ..permavid.world import World
from . import qwen
from .host import folders, made, progress, sockets, tensors
from .host.declaring import node, output, socket
from .host.script_context import run_settings
from .host.showing import world_output
from .host.sockets import EDITOR, SHORTEST_MOVE, WORLD, script_in, world_in
from .host.stock import Link
from .host.takes import Takes

RUN = io.Custom("PERMAVID_RUN")
_EXPANDS = {"enable_expand": True, "has_intermediate_output": True}


@dataclass(frozen=True, eq=False)
class Session:
    """A node's run, with the takes in which it is kept. Its editor is an `EditorGraph`, and its captioner a CLIP."""

    run: Run
    takes: Takes
    first: int
    """How many frames the world had when the node began."""

    @classmethod
    def of(cls, run: Run) -> "Session":
        """Take up a run that has just begun, past all that earlier takes hold of it."""
        takes = Takes.of(run.world)
        return cls(takes.resumed(run), takes, len(run.world))

    def advanced(self, stand_ins: Models | None = None) -> "Session":
        """Run until the script ends or needs other nodes. `stand_ins` return those nodes' picture and caption."""
        run = self.run
        while step := run.next_step:
            if isinstance(step, EditStep) and not stand_ins and (step.prompt or self._captioned(step)):
                break
            run, stand_ins = progress.advanced(run, self.first, stand_ins), None
            self.takes.keep(run.world)
        return replace(self, run=run)

    def result(self) -> io.NodeOutput:
        """Output the finished world, or else the nodes that make the next edit and then go on with the script."""
        step, world, editor = self.run.next_step, self.run.world, self.run.models.editor
        if not isinstance(step, EditStep):
            return world_output(world, note=str(world.following(self.first - 1) or ""))
        graph = GraphBuilder()
        image: Tensor | Link | None = None
        if step.image:
            image = tensors.image_of(read_painting(folders.input_file(step.image), world.view).image)
        elif isinstance(editor, qwen.EditorGraph) and step.prompt:
            image = editor.edit(graph, tensors.image_of(world.view), step.prompt, self.run.plan.seed_of(step))
        caption = {"caption": qwen.caption(graph, self.run.models.captioner, image)} if self._captioned(step) else {}
        rest = graph.node("PermaVidContinueScript", run=self, image=image, **caption)
        return io.NodeOutput(rest.out(0), expand=graph.finalize())

    def _captioned(self, step: EditStep) -> bool:
        return self.run.models.captioner is not None and not step.caption


def _named_files(script: str | None) -> list[Any]:
    """Stamp the files that a script's edits name, and refuse a script with a mistake or a missing file."""
    steps = () if script is None else parse_script(script, SHORTEST_MOVE)
    names = (name for step in steps if isinstance(step, EditStep) for name in step.files)
    return [folders.stamp(folders.input_file(name)) for name in names]


@node("PermaVidRunScript", "Run Script", "generate", **_EXPANDS)
@output(WORLD, "world", "The world after the last step.")
def run_script(
    world: World = world_in("The world that the script starts from."),
    generator: Generator = sockets.GENERATOR_IN,
    script: str = script_in(
        "Moves and edits, such as 'forward 2, edit: make it snow, turn left 30 seed 7'.",
        check=_named_files,
        state=_named_files,
    ),
    frames: int = sockets.MOVE_FRAMES,
    seed: int = sockets.SEED,
    chunk_frames: int = sockets.CHUNK_FRAMES,
    match_colour: bool = sockets.MATCH_COLOUR,
    *,
    depth_model: DepthPredictor | None = sockets.DEPTH_MODEL_IN,
    editor: Any = socket(EDITOR, "Carries out edit steps that have a prompt."),
    captioner: Any = socket(
        io.Clip, "A text encoder that can write, such as Qwen3-VL. It renews the prompt after each edit."
    ),
) -> io.NodeOutput:
    """Runs a whole script of moves and edits. After a change it runs again only from that step."""
    _named_files(script)  # A script that comes over a wire has not been checked yet.
    made.list_inputs(world=world, generator=generator, depth_model=depth_model, editor=editor, captioner=captioner)
    models = Models(generator, depth_model, made.identified(editor, "editor"), made.identified(captioner, "captioner"))
    run = Run.begin(world, parse_script(script, frames), models, run_settings(seed, chunk_frames, match_colour))
    return Session.of(run).advanced().result()


@node("PermaVidContinueScript", "Continue Script", "generate", **_EXPANDS, is_dev_only=True)
@output(WORLD, "world", "The world after the last step.")
def continue_script(
    run: Session = socket(RUN, "The script and its settings."),
    image: Tensor = socket(io.Image, "The edited view."),
    *,
    caption: str | None = socket(io.String, "The prompt from here on.", force_input=True),
) -> io.NodeOutput:
    """The part of Run Script that comes after an edit. It is not for use in a workflow."""
    picture, words = tensors.picture(image), " ".join((caption or "").split())
    return run.advanced(replace(run.run.models, editor=lambda *_: picture, captioner=lambda view: words)).result()
