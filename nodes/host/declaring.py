"""Makes a ComfyUI node of a function, so that each input is declared once: as a parameter.

    @node("PermaVidFrames", "Frames", "look")
    @output(io.Image, "images", "In time order.")
    def frames(world: World = world_in(), *, count: int = integer(49, (1, 1000), "At most this many.")):
        ...

The docstring is the node's description. Parameters after the `*` are optional inputs; one that a workflow leaves out
gets its widget's default, or None. Saved workflows keep widget values by position, so a new parameter goes last.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from inspect import Parameter, Signature, signature
from typing import Any

from comfy_api.latest import io

from ...permavid.errors import InputError
from .showing import without_options

Function = Callable[..., io.NodeOutput]
Hook = Callable[[Any], object] | None


@dataclass(frozen=True)
class _Input:
    kind: Any
    settings: dict[str, Any]
    check: Hook
    state: Hook
    unless: str

    def declared(self, parameter: Parameter) -> io.Input:
        settings = {name: value() if callable(value) else value for name, value in self.settings.items()}
        return self.kind.Input(parameter.name, optional=parameter.kind is Parameter.KEYWORD_ONLY, **settings)


def socket(kind: Any, tooltip: str, check: Hook = None, state: Hook = None, unless: str = "", **settings: Any) -> Any:
    """Declare an input of one of ComfyUI's types. `settings` are those of that type's `Input`.

    `check` is given a widget's value when the workflow is queued, so that an InputError costs no loading and no
    sampling. It takes the place of ComfyUI's own check, which would refuse a file that was uploaded a moment ago.
    `state` tells the state of the files that a value names, and the node runs again when that changes; it is given
    None for a value that comes over a wire. The nodes before this input run only `unless` the named one has a value.
    """
    return _Input(kind, {"tooltip": tooltip, "lazy": bool(unless) or None, **settings}, check, state, unless)


def integer(default: int, limits: tuple[int, int], tooltip: str, **settings: Any) -> Any:
    return socket(io.Int, tooltip, default=default, min=limits[0], max=limits[1], **settings)


def number(default: float, limits: tuple[float, float], tooltip: str, **settings: Any) -> Any:
    return socket(io.Float, tooltip, default=default, min=limits[0], max=limits[1], **settings)


def switch(default: bool, tooltip: str) -> Any:
    return socket(io.Boolean, tooltip, default=default)


def text(default: str, tooltip: str, **settings: Any) -> Any:
    return socket(io.String, tooltip, default=default, **settings)


def choice(options: Iterable[str] | Callable[[], list[str]], tooltip: str, **settings: Any) -> Any:
    """Declare a list whose first entry is the default. A function gives the entries anew each time that it is shown."""
    return socket(io.Combo, tooltip, options=options if callable(options) else list(options), **settings)


def output(kind: Any, name: str, tooltip: str) -> Callable[[Function], Function]:
    """Declare a node's next output, in a decorator under `node`."""

    def add(function: Function) -> Function:
        vars(function).setdefault("outputs", []).insert(0, (kind, name, tooltip))
        return function

    return add


def node(node_id: str, title: str, group: str, **options: Any) -> Callable[[Function], type[io.ComfyNode]]:
    """Turn a function into a node in the pack's menu. `options` are those of ComfyUI's `Schema`."""
    labels = {"display_name": f"{title} (PermaVid)", "category": f"PermaVid/{group}"}
    return lambda function: _node_class(function, node_id, labels | options)


def _node_class(function: Function, node_id: str, options: dict[str, Any]) -> type[io.ComfyNode]:
    parameters, outputs = signature(function).parameters, vars(function).get("outputs", [])
    inputs: dict[str, _Input] = {name: parameter.default for name, parameter in parameters.items()}

    def define_schema(cls: type) -> io.Schema:
        return io.Schema(
            node_id=node_id,
            description=" ".join((function.__doc__ or "").split()),
            inputs=[one.declared(parameters[name]) for name, one in inputs.items()],
            outputs=[kind.Output(display_name=name, tooltip=tooltip) for kind, name, tooltip in outputs],
            **options,
        )

    def execute(cls: type, **values: Any) -> io.NodeOutput:
        left_out = {
            name: _default(one.declared(parameters[name])) for name, one in inputs.items() if name not in values
        }
        try:
            return function(**values, **left_out)
        except InputError as error:
            error.args = (without_options(str(error)),)
            raise

    def validate_inputs(cls: type, **values: Any) -> bool | str:
        try:
            for name, value in values.items():
                if value is not None and (check := inputs[name].check):  # A wire's value is checked as the node runs.
                    check(value)
        except InputError as error:
            return without_options(str(error))
        return True

    def fingerprint_inputs(cls: type, **values: Any) -> list[object]:
        return [one.state(values.get(name)) for name, one in inputs.items() if one.state]

    def check_lazy_status(cls: type, **values: Any) -> list[str]:
        waiting = (name for name, value in values.items() if value is None and inputs[name].unless)
        return [name for name in waiting if values.get(inputs[name].unless) is None]

    # ComfyUI reads from the signature which inputs the node checks itself.
    checked = ["cls", *(name for name, one in inputs.items() if one.check)]
    vars(validate_inputs)["__signature__"] = Signature([Parameter(one, Parameter.POSITIONAL_ONLY) for one in checked])
    methods: list[Any] = [define_schema, execute, validate_inputs, check_lazy_status]
    methods += [fingerprint_inputs] if any(one.state for one in inputs.values()) else []
    return type(node_id, (io.ComfyNode,), {method.__name__: classmethod(method) for method in methods})


def _default(declared: io.Input) -> Any:
    return declared.options[0] if isinstance(declared, io.Combo.Input) else getattr(declared, "default", None)
