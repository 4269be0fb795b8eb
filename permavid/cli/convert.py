"""Merge a checkpoint with stock VACE into files that ComfyUI loads.

Writes the model for the stock "Load Diffusion Model" node, and the camera adapter beside it. Weights are copied one
tensor at a time, so the 14B model needs little memory.
"""

import argparse
import json
from pathlib import Path

from ..errors import InputError
from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", nargs="?", default="released", help="a file or a Hugging Face name (default: the authors' file)"
    )
    parser.add_argument(
        "--base-model",
        metavar="MODEL",
        help="Wan2.1-VACE as one file or a diffusers folder (default: stock VACE of the checkpoint's size)",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model's .safetensors file")
    parser.add_argument(
        "--adapter-out", type=Path, metavar="FILE", help="the camera adapter's file (default: NAME_camera.safetensors)"
    )
    parser.add_argument("--fp8", action="store_true", help="store the large matrices in 8 bits, at half the size")
    options.add_output(parser, overwrite="replace files that exist")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..generation.architecture import WAN_14B, adapter_shapes
    from ..generation.convert import byte_count, stored_types, write_streaming
    from ..generation.diffusers_wan.sources import RELEASED, fetch_checkpoint, fetch_weights
    from ..generation.headers import Stored
    from ..media.files import atomic, check_free

    model_file, adapter_file = args.out, args.adapter_out or args.out.parent / f"{args.out.stem}_camera.safetensors"
    files = {"model": model_file, "adapter": adapter_file}
    if model_file.resolve() == adapter_file.resolve():
        raise InputError("The model and the adapter need different files.")
    for file in files.values():
        if file.suffix != ".safetensors" or file.is_dir():
            raise InputError(f"{file} must be the name of a file that ends in .safetensors.")
        check_free(file, args.overwrite)
    if args.checkpoint == RELEASED:  # Its size is known before it is fetched.
        shapes = WAN_14B.shapes() | adapter_shapes(WAN_14B.width)
        expected = {name: Stored(model_file, name, shape, "BF16") for name, shape in shapes.items()}
        _check_room(model_file, byte_count(expected, stored_types(expected, fp8=args.fp8)))
    checkpoint = fetch_checkpoint(args.checkpoint, args.base_model)
    if not checkpoint.part("camera adapter"):
        raise InputError(f"{args.checkpoint} holds no camera adapter, so it is not a PermaVid checkpoint.")
    weights = fetch_weights(args.base_model, checkpoint.source)
    tensors = {**weights.model, **weights.adapter}
    if {model_file.resolve(), adapter_file.resolve()} & {stored.file.resolve() for stored in tensors.values()}:
        raise InputError("The output would replace one of the inputs. Choose another name.")
    types, metadata = stored_types(tensors, fp8=args.fp8), weights.settings.metadata()
    _check_room(model_file, total := byte_count(tensors, types))
    with (
        atomic(model_file) as model,
        atomic(adapter_file) as adapter,
        tqdm(total=total, unit="B", unit_scale=True, disable=None) as progress,
    ):
        write_streaming(adapter, weights.adapter, types, metadata, progress.update)
        write_streaming(model, weights.model, types, metadata, progress.update)
    written = {role: {"file": str(file), "bytes": file.stat().st_size} for role, file in files.items()}
    lines = [f"{role}: {file} ({file.stat().st_size / 1e9:.2f} GB)" for role, file in files.items()]
    print(json.dumps(written) if args.json else "\n".join(lines))


def _check_room(file: Path, total: int) -> None:
    from ..hub import free_bytes

    if (free := free_bytes(file.parent)) < total:
        raise InputError(f"The result takes {total / 1e9:.1f} GB, and {file.parent} has {free / 1e9:.1f} GB free.")
