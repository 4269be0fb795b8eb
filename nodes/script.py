"""A whole script in one node.

The node runs its steps until one needs an editor or a captioner. There it expands into ComfyUI's own nodes for those,
followed by a node that takes their results and goes on.
"""

from dataclasses import dataclass, replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import GraphBuilder
from torch import Tensor

from ..permavid.camera.script import EditStep, Step, parse_script
from ..permavid.depth import DepthPredictor
from ..permavid.generation.generator import Generator
from ..permavid.story import Models, Run
from ..permavid.story.painting import read_painting
from ..permavid.world import World
from . import qwen
from .host import folders, made, tensors
from .host.checks import verdict
from .host.progress import Progress
from .host.script_context import run_settings
from .host.showing import sketched
from .host.sockets import (
    EDITOR,
    SHORTEST_MOVE,
    depth_model_in,
    generator_in,
    loop_inputs,
    schema,
    script_inputs,
    world_in,
    world_out,
)
from .host.stock import Link
from .host.takes import Takes

RUN = io.Custom("PERMAVID_RUN")


@dataclass(frozen=True, eq=False)
class Session:
    """A run, with the graphs that stand for its editor and captioner, and the takes of its node."""

    run: Run
    takes: Takes
    first: int
    editor: qwen.EditorGraph | None
    captioner: Any

    def go_on(self, stand_ins: Models | None = None) -> io.NodeOutput:
        """Run until the script ends or needs other nodes. `stand_ins` return those nodes' picture and caption."""
        run = self.run
        progress = Progress(self.first, run.last_frame)
        while step := run.next_step:
            if isinstance(step, EditStep) and not stand_ins and (step.prompt or self._captioned(step)):
                return replace(self, run=run)._expand(step)
            run, stand_ins = progress.advance(run, stand_ins), None
            self.takes.keep(run.world)
        return sketched(run.world, note=str(run.world.following(self.first - 1) or ""))

    def _expand(self, step: EditStep) -> io.NodeOutput:
        graph = GraphBuilder()
        image: Tensor | Link | None = None
        if step.image:
            image = tensors.image_of(read_painting(folders.input_file(step.image), self.run.world.view).image)
        elif self.editor and step.prompt:
            view = tensors.image_of(self.run.world.view)
            image = self.editor.edit(graph, view, step.prompt, self.run.plan.seed_of(step))
        caption = {"caption": qwen.caption(graph, self.captioner, image)} if self._captioned(step) else {}
        rest = graph.node("PermaVidContinueScript", run=self, image=image, **caption)
        return io.NodeOutput(rest.out(0), expand=graph.finalize())

    def _captioned(self, step: EditStep) -> bool:
        return self.captioner is not None and not step.caption


def _stamps(step: Step) -> list[Any]:
    return [folders.stamp(folders.input_file(name)) for name in step.files] if isinstance(step, EditStep) else []


def _named_files(script: str) -> list[Any]:
    return [_stamps(step) for step in parse_script(script, SHORTEST_MOVE)]


class RunScriptNode(io.ComfyNode):
    """Runs a whole script of moves and edits. After a change it runs again only from that step."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            world_in("The world that the script starts from."),
            generator_in(),
            *script_inputs("Moves and edits, such as 'forward 2, edit: make it snow, turn left 30 seed 7'."),
            *loop_inputs(),
            depth_model_in(),
            EDITOR.Input("editor", optional=True, tooltip="Carries out edit steps that have a prompt."),
            io.Clip.Input(
                "captioner",
                optional=True,
                tooltip="A text encoder that can write, such as Qwen3-VL. It renews the prompt after each edit.",
            ),
        ]
        outputs = [world_out("The world after the last step.")]
        return schema(
            cls,
            "PermaVidRunScript",
            "Run Script",
            "generate",
            inputs,
            outputs,
            enable_expand=True,
            has_intermediate_output=True,
        )

    @classmethod
    def fingerprint_inputs(cls, script: str | None, **_: Any) -> Any:
        """The state of the files that the script names. A script that comes over a wire isn't known yet."""
        return _named_files(script) if script else None

    @classmethod
    def validate_inputs(cls, script: str | None) -> bool | str:
        return verdict(_named_files, script)

    @classmethod
    def execute(
        cls,
        world: World,
        generator: Generator,
        script: str,
        frames: int,
        seed: int,
        chunk_frames: int,
        match_colour: bool,
        depth_model: DepthPredictor | None = None,
        editor: Any = None,
        captioner: Any = None,
    ) -> io.NodeOutput:
        _named_files(script)
        made.list_inputs(world=world, generator=generator, depth_model=depth_model, editor=editor, captioner=captioner)
        helpers = made.identified(editor, "editor"), made.identified(captioner, "captioner")
        models, takes = Models(generator, depth_model, *helpers), Takes.of(world)
        settings = run_settings(seed, chunk_frames, match_colour)
        run = takes.resumed(Run.begin(world, parse_script(script, frames), models, settings))
        return Session(run, takes, len(world), editor, captioner).go_on()


class ContinueScriptNode(io.ComfyNode):
    """The part of Run Script that comes after an edit. It is not for use in a workflow."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [
            RUN.Input("run", tooltip="The script and its settings."),
            io.Image.Input("image", tooltip="The edited view."),
            io.String.Input("caption", optional=True, force_input=True, tooltip="The prompt from here on."),
        ]
        outputs = [world_out("The world after the last step.")]
        return schema(
            cls,
            "PermaVidContinueScript",
            "Continue Script",
            "generate",
            inputs,
            outputs,
            enable_expand=True,
            has_intermediate_output=True,
            is_dev_only=True,
        )

    @classmethod
    def execute(cls, run: Session, image: Tensor, caption: str = "") -> io.NodeOutput:
        picture, words = tensors.picture(image), " ".join(caption.split())
        return run.go_on(replace(run.run.models, editor=lambda *_: picture, captioner=lambda view: words))
