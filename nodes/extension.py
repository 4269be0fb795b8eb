"""Registers the pack's nodes and routes with ComfyUI."""

from comfy_api.latest import ComfyExtension, io

from . import (
    cameras,
    depth,
    editing,
    evaluation,
    generators,
    loaders,
    moving,
    painting,
    qwen,
    sample,
    saving,
    script,
    starting,
    viewing,
)
from .host import routes, saved


class PermaVidExtension(ComfyExtension):
    async def on_load(self) -> None:
        routes.register()
        saved.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            *(starting.StartNode, starting.FootageNode, starting.LoadWorldNode, sample.SampleNode),
            *(cameras.CameraScriptNode, cameras.LoadCameraNode),
            *(depth.LoadDepthModelNode, depth.NativeDepthNode, depth.EstimateDepthNode, depth.LoadDepthNode),
            *(loaders.LoadCheckpointNode, loaders.CameraAdapterNode),
            *(generators.GeneratorNode, generators.Uni3CGeneratorNode),
            *(generators.PreviewGeneratorNode, generators.RetrievalNode),
            *(
                script.RunScriptNode,
                script.ContinueScriptNode,
                moving.MoveNode,
                moving.ConditionNode,
                moving.RememberNode,
                moving.RewindNode,
            ),
            *(
                editing.EditNode,
                editing.CutNode,
                editing.RemoveNode,
                editing.ReplayNode,
                editing.PromptNode,
                qwen.EditorNode,
                sample.SampleEditNode,
            ),
            *(
                painting.ViewNode,
                viewing.FramesNode,
                viewing.BanksNode,
                viewing.RetrieveNode,
                viewing.WarpNode,
                viewing.InspectNode,
            ),
            evaluation.EvaluateNode,
            *saving.NODES,
        ]
