"""A command in several processes. The leader runs it as usual, and the others only help its video model."""

from __future__ import annotations

import argparse
import os

from ...errors import InputError
from .loading import load_backbone
from .options import ModelOptions

_OWN_WAY = ("train",)
_EACH_ITS_SHARE = ("protocol",)


def launched(command: str) -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and command not in _OWN_WAY


def run_together(args: argparse.Namespace) -> None:
    """Run a command in this process's role, as the leader or as a helper.

    If the leader fails, it just ends, and the launcher ends the rest.
    """
    from ...generation.diffusers_wan.parallel import follow
    from ...generation.placement import pick_device
    from ...generation.team import Team

    options = ModelOptions.of(args)
    if options.device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Each process takes a GPU of its own, so leave out --device {options.device}.")
    if options.step_cache and args.command not in _EACH_ITS_SHARE:
        raise InputError("With --step-cache, each GPU would skip other steps. Leave it out, or use one process.")
    team = Team(cpu=pick_device(options.device).type != "cuda")
    if args.command in _EACH_ITS_SHARE:
        args.run(args, team)
    elif team.rank == 0:
        args.team = team
        args.run(args)
        team.share(None)
    elif (wanted := team.share()) is not None:
        follow(load_backbone(wanted), team)
    team.disband()
