"""What a resumed run must share with the one that it takes up."""

import argparse
import hashlib
from pathlib import Path
from typing import Any

from .choices import SAMPLING, generator_name

_SAMPLED_BYTES = 1 << 16


def model_settings(args: argparse.Namespace) -> dict[str, Any]:
    """All that decides the result, as JSON. The device and offloading are left out, so that a run can change them."""
    models = ["depth_model", "editor", "captioner"]
    settings: dict[str, Any] = {"generator": generator_name(args) or "vace"}
    if args.generator != "preview":
        models += ["base_model", "checkpoint", "vae", "text_encoder"]
        settings |= {name: getattr(args, name) for name in (*SAMPLING, "references", "fill", "memory", "depth_only")}
        settings["lora"] = [[_identity(name), strength] for name, strength in args.lora]
    return settings | {name: _identity(getattr(args, name)) for name in models}


def _identity(model: str | None) -> str | None:
    """A name as it is; for local files, a digest of samples, which survives a move and notices retraining."""
    if model is None or not (path := Path(model).expanduser()).exists():
        return model
    digest = hashlib.sha256()
    for file in [path] if path.is_file() else sorted(path.rglob("*.safetensors")):
        size = file.stat().st_size
        with file.open("rb") as opened:
            for start in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                opened.seek(start)
                digest.update(opened.read(_SAMPLED_BYTES))
    return f"{path.resolve().name} ({digest.hexdigest()[:12]})"
