"""Model files with full-size headers over holes, which take no disk, and a cap on memory to open them under."""

import resource
from contextlib import contextmanager
from pathlib import Path

import psutil

from permavid.generation.architecture import WAN_14B, adapter_shapes, part_of
from permavid.generation.convert import byte_count, file_header, stored_types
from permavid.generation.headers import Stored


def write_sparse(file, shapes, dtype):
    tensors = {name: Stored(Path(file), name, shape, dtype) for name, shape in shapes.items()}
    types = stored_types(tensors)
    with Path(file).open("wb") as output:
        output.truncate(output.write(file_header(tensors, types, {})) + byte_count(tensors, types))
    return Path(file)


def write_14b(folder):
    """ComfyUI's file of stock VACE, and the authors' checkpoint."""
    trained = {name: shape for name, shape in WAN_14B.shapes().items() if part_of(name) == "DiT"}
    return (
        write_sparse(folder / "sparse_stock.safetensors", WAN_14B.shapes(), "F16"),
        write_sparse(folder / "sparse_checkpoint.safetensors", trained | adapter_shapes(WAN_14B.width), "BF16"),
    )


@contextmanager
def memory_capped(gigabytes, pid=None):
    """Linux then refuses the process more writable memory than this, mapped files included, whatever the RAM."""
    process = psutil.Process(pid)
    before = process.rlimit(resource.RLIMIT_DATA)
    process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + int(gigabytes * 1e9), before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_DATA, before)
