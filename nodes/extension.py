"""The list of nodes."""

from comfy_api.latest import ComfyExtension, io

from . import (
    cameras,
    depth,
    editing,
    evaluation,
    generators,
    loaders,
    moving,
    qwen,
    routes,
    sample,
    saving,
    script,
    starting,
    viewing,
)


class PermaVidExtension(ComfyExtension):
    async def on_load(self) -> None:
        routes.register()

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            *(starting.Start, starting.Footage, starting.LoadWorld, sample.Sample),
            *(cameras.CameraScript, cameras.LoadCamera),
            *(depth.LoadDepthModel, depth.NativeDepth, depth.EstimateDepth, depth.LoadDepth),
            *(loaders.LoadCheckpoint, loaders.CameraAdapter),
            *(generators.Generator, generators.PreviewGenerator, generators.Retrieval),
            *(script.RunScript, script.ContinueScript, moving.Move, moving.Condition, moving.Remember),
            *(editing.Edit, editing.Prompt, qwen.Editor, sample.SampleEdit),
            *(viewing.View, viewing.Frames, viewing.Banks, viewing.Retrieve, viewing.Warp, viewing.Inspect),
            evaluation.Evaluate,
            *(saving.Video, saving.SaveWorld, saving.SaveCamera, saving.ExportSplat),
        ]
