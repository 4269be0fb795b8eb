"""Settings that are declared once, as the typed fields of a dataclass, from which a command's options follow."""

import argparse
from collections.abc import Collection
from dataclasses import field, fields
from typing import Any, TypeVar

Settings = TypeVar("Settings")


def option(default: Any, help: str, flag: str | None = None, **parsing: Any) -> Any:
    """A dataclass field that is also a command-line option.

    The option is named after the field unless a `flag` is given. `parsing` goes to argparse. A field whose default is a
    boolean becomes a switch that turns it the other way.
    """
    if isinstance(default, bool):
        parsing["action"] = "store_false" if default else "store_true"
    return field(default=default, metadata={"flag": flag, "parsing": parsing | {"help": help}})


def add_options(parser: argparse._ActionsContainer, settings: Any, without: Collection[str] = ()) -> None:
    """Give a parser an option for each field of a dataclass that was declared with `option`."""
    for one in fields(settings):
        if one.metadata and one.name not in without:
            flag = one.metadata["flag"] or f"--{one.name.replace('_', '-')}"
            parser.add_argument(flag, dest=one.name, default=one.default, **one.metadata["parsing"])


def read_options(settings: type[Settings], args: argparse.Namespace, **more: Any) -> Settings:
    """Build a dataclass of settings from parsed options. Those that the command doesn't have keep their defaults."""
    names = [one.name for one in fields(settings) if one.metadata]  # type: ignore[arg-type]
    return settings(**{name: getattr(args, name) for name in names if name in args}, **more)
