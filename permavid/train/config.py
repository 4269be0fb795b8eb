"""The settings of a training run: a preset, then a config file, then single settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..errors import InputError
from ..generation.headers import read_header
from ..limits import MAX_REFERENCES, MAX_SIDE
from ..media.depth_kinds import depth_kind
from ..media.text import read_text, slashed
from ..strides import WAN

MAX_CLIP_FRAMES = 1001
MAX_STEPS = 10_000_000
MODELS = ("base_model", "checkpoint", "vae", "text_encoder")


def _as_location(value: Any) -> Any:
    return slashed(str(value)) if isinstance(value, str | Path) else value


def _as_list(value: Any) -> Any:
    """Read a setting such as `832x480`, `25, 81` or a single number as a list."""
    if isinstance(value, str):
        return value.lower().translate(str.maketrans("x×,;", "    ")).split()
    return [value] if isinstance(value, int) else value


def _whole_latents(frames: tuple[int, ...]) -> tuple[int, ...]:
    if not all(map(WAN.fits, frames)) or frames[0] > frames[-1]:
        raise ValueError("Give a length of 4n+1 frames, or the shortest and the longest, such as [25, 81]")
    return frames


_LIST = BeforeValidator(_as_list)
_ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Folder = Annotated[Path, BeforeValidator(_as_location), AfterValidator(Path.expanduser)]
Model = Annotated[str, BeforeValidator(_as_location)] | None
DepthKind = Annotated[str, BeforeValidator(depth_kind)]
Count = Annotated[int, Field(ge=1, le=MAX_STEPS)]
CountOrZero = Annotated[int, Field(ge=0, le=MAX_STEPS)]
Positive = Annotated[float, Field(gt=0)]
Side = Annotated[int, Field(ge=WAN.patch, le=MAX_SIDE, multiple_of=WAN.patch)]
Length = Annotated[int, Field(ge=5, le=MAX_CLIP_FRAMES)]
Lengths = Annotated[tuple[Length, ...], _LIST, Field(min_length=1, max_length=2), AfterValidator(_whole_latents)]
References = Annotated[int, Field(ge=0, le=MAX_REFERENCES)]


class _Operation(BaseModel):
    """The settings that leave the weights as they would be anyway, so that a resumed run may change them."""

    data: Folder
    out: Folder
    gradient_checkpointing: bool = True
    workers: Annotated[int, Field(ge=0, le=256)] = 2
    preload: bool = False
    cache: Folder | None = None
    cache_latents: bool = False
    log_every: Count = 10
    validate_every: Count = 500
    save_every: Count = 200
    keep: Count = 2


class Config(_Operation):
    """The settings of a training run.

    The defaults are those of the paper's first stage. docs/training.md describes each setting.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Annotated[Literal["camera", "memory", "warp", "miniature", "miniature-warp"], _ANY_CASE] = "camera"
    base_model: Model = None
    checkpoint: Model = None
    vae: Model = None
    text_encoder: Model = None
    lora_rank: Annotated[int, Field(ge=0, le=1024)] = 0

    size: Annotated[tuple[Side, Side], _LIST] = (832, 480)
    frames: Lengths = (25, 81)
    references: Annotated[tuple[References, ...], _LIST, Field(min_length=1)] = (0,)
    posed_references: bool | None = None
    windows: Annotated[int, Field(ge=1, le=1000)] = 30
    history: Count = 50
    start_draws: Annotated[int, Field(ge=1, le=100)] = 1
    augment: bool = False
    depth_kind: DepthKind = "auto"
    mirror_vertical: bool | None = None
    validation_clips: CountOrZero = 4

    steps: Count = 10_000
    batch_size: Annotated[int, Field(ge=1, le=4096)] = 1
    accumulation: Annotated[int, Field(ge=1, le=4096)] = 1
    optimizer: Annotated[Literal["adamw", "soap"], _ANY_CASE] = "adamw"
    learning_rate: Positive = 1e-5
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    warmup: CountOrZero = 5
    cooldown: Annotated[float, Field(ge=0, le=1)] = 0.0
    max_grad_norm: Positive = 1.0
    shift: Positive = 5.0
    weighted_loss: bool = True
    loss_knee: Positive | None = None
    precision: Annotated[Literal["bf16", "fp32"], _ANY_CASE] = "bf16"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @model_validator(mode="after")
    def _consistent(self) -> "Config":
        if self.from_nothing and self.lora_rank:
            raise ValueError("A miniature that starts from nothing takes no lora_rank. Name a base model for the LoRA")
        if self.miniature and self.text_encoder not in (None, "none"):
            raise ValueError("A miniature reads no text, so it takes no text_encoder. Use another preset")
        if self.warps and not all(self.references):
            raise ValueError("A control video is warped from references, so their count can't be 0")
        if self.optimizer == "soap" and not self.miniature:
            raise ValueError("The soap optimizer is for the miniature only")
        if self.windows < len(self.references):
            raise ValueError(f"windows must be at least {len(self.references)}, one for each count in references")
        return self

    @property
    def miniature(self) -> bool:
        return self.preset.startswith("miniature")

    @property
    def from_nothing(self) -> bool:
        return self.miniature and not (self.base_model or self.checkpoint)

    @property
    def warps(self) -> bool:
        """Whether it trains the `vace` generator, on control videos, and not the paper's."""
        return self.preset.endswith("warp")

    @property
    def cache_folder(self) -> Path:
        return self.cache or self.out / "cache"

    def recipe(self) -> dict[str, Any]:
        """List the settings that decide the weights."""
        return self.model_dump(mode="json", exclude=set(_Operation.model_fields))


PRESETS: dict[str, dict[str, Any]] = {
    "camera": {},
    "memory": {"steps": 8000, "references": tuple(range(1, MAX_REFERENCES + 1))},
    "warp": {
        "frames": (25, 53),
        "references": (MAX_REFERENCES,),
        "history": 8,
        "start_draws": 2,
        "steps": 2000,
        "workers": 4,
    },
    "miniature": {
        "size": (64, 32),
        "frames": (17,),
        "references": (0, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 10),
        "posed_references": True,
        "windows": 12,
        "history": 16,
        "start_draws": 10,
        "augment": True,
        "steps": 4200,
        "batch_size": 64,
        "optimizer": "soap",
        "learning_rate": 3e-3,
        "weight_decay": 0.1,
        "warmup": 50,
        "cooldown": 0.6,
        "shift": 300.0,
        "weighted_loss": False,
        "precision": "fp32",
        "gradient_checkpointing": False,
        "workers": 0,
        "preload": True,
        "validation_clips": 16,
        "log_every": 48,
        "save_every": 120,
        "validate_every": 240,
    },
}
PRESETS["miniature-warp"] = PRESETS["miniature"] | {
    "frames": (17, 21),
    "references": (MAX_REFERENCES,),
    "posed_references": None,
    "windows": 6,
    "history": 8,
    "start_draws": 1,
    "steps": 5000,
    "batch_size": 32,
    "weight_decay": 0.05,
    "loss_knee": 0.3,
    "log_every": 100,
    "save_every": 500,
    "validate_every": 500,
}
_GOING_ON = {"steps": 300, "batch_size": 16, "windows": 96, "learning_rate": 5e-4, "warmup": 20, "log_every": 50}
"""Gentler defaults for a miniature that is already trained, which most often goes on with only a few clips."""
_LORA = {"warp": {"learning_rate": 1e-4}}


def load_config(file: Path | None = None, settings: Mapping[str, Any] | None = None) -> Config:
    given = (_read_yaml(_text_of(file), str(file)) if file else {}) | dict(settings or {})
    try:
        config = Config(**PRESETS.get(str(given.get("preset")).lower(), {}) | given)
        preset = "miniature-warp" if config.preset == "warp" and _on_a_miniature(config) else config.preset
        defaults = PRESETS[preset] | (_LORA.get(preset, {}) if config.lora_rank else {})
        if preset.startswith("miniature") and not config.from_nothing:
            defaults |= _GOING_ON
        return Config.model_validate(defaults | given | {"preset": preset})
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0])) from None


def _on_a_miniature(config: Config) -> bool:
    """Tell whether a run starts from a miniature.

    A miniature knows one size and one noise schedule, so with a large model's settings it would only get worse.
    """
    files = [Path(model).expanduser() for model in (config.checkpoint, config.base_model) if model]
    records = (read_header(file).settings.training for file in files if file.is_file())
    return any(record.get("preset", "").startswith("miniature") for record in records)


def read_assignment(text: str) -> dict[str, Any]:
    """Read a setting that is written as `name=value`."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes NAME=VALUE, not {text!r}.")
    return _read_yaml(f"{name.strip()}: {value}", f"--set {text}")


def _read_yaml(text: str, source: str) -> dict[str, Any]:
    """Read `name: value` pairs, in YAML or JSON. Names may be in any letter case, and have dashes for underscores."""
    text = text.replace("\t", " ")
    try:
        tree, values = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        hint = " Put a Windows path in single quotes, or in none." if "\\" in text else ""
        raise InputError(f"{source} is not YAML: {' '.join(str(error).split())}.{hint}") from None
    if not isinstance(values, dict | None):
        raise InputError(f"{source} must hold lines of the form `name: value`.")
    names = [_plain(key.value) for key, _ in tree.value] if values else []
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{source} sets {twice[0]} twice.")
    if escaped := [name for name, value in (values or {}).items() if isinstance(value, str) and min(value + " ") < " "]:
        raise InputError(f"{escaped[0]} in {source} holds a control character. Put a Windows path in single quotes.")
    return {_plain(name): value for name, value in (values or {}).items()}


def _text_of(file: Path) -> str:
    if not file.is_file():
        raise InputError(f"The config file {file} does not exist.")
    if "\ufffd" in (text := read_text(file)):
        raise InputError(f"{file} is not Unicode text. Save it as UTF-8.")
    return text


def _plain(name: object) -> str:
    return str(name).lower().replace("-", "_")


def _explained(error: Mapping[str, Any]) -> str:
    message = error["msg"].removeprefix("Value error, ").removesuffix(".")
    if not error["loc"]:
        return f"{message}."
    name = error["loc"][0]
    if error["type"] == "extra_forbidden":
        return f"There is no setting {name}. The settings are: {', '.join(Config.model_fields)}."
    if error["type"] == "missing" and len(error["loc"]) == 1:
        return f"Give --{name}, or set {name} in the config file."
    return f"The setting {name} can't be {error['input']!r}. {message}."
