"""The node that measures a world's consistency."""

from comfy import model_management
from comfy_api.latest import io

from ..permavid.world import World
from .host import tensors
from .host.showing import previews
from .host.sockets import schema, world_in
from .saving import Saver, name_in, saved

METRICS = ("psnr", "ssim", "reversion", "drift", "joins")
"""The metrics that need no weights, since a node downloads nothing."""


class EvaluateNode(Saver):
    """Measures how well revisited views match, whether edits stayed, and how far colour drifted."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        inputs = [world_in("A world whose path comes back to poses that it has visited."), name_in("evaluation")]
        outputs = [
            io.String.Output(display_name="table", tooltip="Every figure, and the reason for any that is missing."),
            io.Image.Output(display_name="worst_pairs", tooltip="The revisits that match least, side by side."),
        ]
        return schema(cls, "PermaVidEvaluate", "Evaluate", "look", inputs, outputs, is_output_node=True)

    @classmethod
    def execute(cls, world: World, name: str) -> io.NodeOutput:
        from ..permavid.evaluate import Footage, evaluate, write_report  # Late, so that ComfyUI starts sooner.

        tick = model_management.throw_exception_if_processing_interrupted
        result = evaluate(Footage.from_world(world), METRICS, tick=tick)
        write_report(report := cls.place(name, ".html"), result)
        table, worst = result.text(), tensors.image_of(result.worst_sheet())
        output = saved(report, table, worst)
        output.ui |= previews(*[worst] * bool(result.worst)) | {"permavid_table": [table]}
        return output
