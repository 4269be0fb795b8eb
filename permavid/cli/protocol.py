"""Run and score the paper's protocol on a folder of images.

Each image goes through the authors' two camera scripts, one with a global edit and one with a local edit. Every case
gets a folder with its video, world and report. Run the same command again to resume.
"""

from __future__ import annotations

import argparse
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .evaluate import add_scoring, read_scoring
from .models import add_model_options
from .shared import options

if TYPE_CHECKING:
    from ..evaluate.protocol import Case
    from ..generation.team import Team

logger = logging.getLogger(__name__)

_SCOPES = ("global", "local")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", type=Path, metavar="IMAGES", help="a folder of first frames")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for every case and for summary.json")
    add("--edits", type=Path, metavar="CSV", help="the columns image, and any of global, local, prompt and depth")
    options.add_depth_kind(add)
    add("--global-edit", default="change the time to evening", metavar="TEXT", help="default: %(default)s")
    add("--local-edit", default="add an object", metavar="TEXT", help="default: %(default)s")
    add("--only", choices=_SCOPES, help="run one of the two scripts")
    add("--size", type=options.size, metavar="WxH", help="snapped to 16 (default: at most 832x480 in area)")
    options.add_output(parser, overwrite="start every case afresh")
    add_scoring(parser)
    options.add_run(parser)
    add_model_options(parser)


def run(args: argparse.Namespace, team: Team | None = None) -> None:
    """Run and score every case. The processes of a `team` take them in turn."""
    from ..evaluate.protocol import list_cases, summarise

    prompts = {"global": args.global_edit, "local": args.local_edit}
    cases = list_cases(args.images, args.edits, prompts, [args.only] if args.only else _SCOPES)
    mine = cases[team.rank :: team.size] if team else cases
    records = dict(zip([case.name for case in mine], _scored_cases(mine, args), strict=True))
    if team:
        records = {name: record for share in team.gather(records) for name, record in share.items()}
    if not (team and team.rank):
        summary, text = summarise(cases, records, args.out)
        print(json.dumps(summary) if args.json else text)


def _scored_cases(cases: list[Case], args: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Make each case as `generate` would, and yield its scores. All are checked first, and the models load once."""
    from ..story.folder import Folder
    from ..story.route import Route
    from ..story.start import Picture, StartSettings
    from .shared.running import Command

    def picture_of(case: Case) -> Picture:
        settings = StartSettings(prompt=case.caption, size=args.size, depth_kind=args.depth_kind)
        return Picture.read(case.image, case.depth, settings)

    if not cases:
        return
    scoring, commands = read_scoring(args), [Command.of(args, Route(case.steps)) for case in cases]
    for case, command in zip(cases, commands, strict=True):
        command.check_start(picture_of(case))
    every_step = Route(tuple(step for case in cases for step in case.steps))
    models = Command.of(args, every_step).load(lacks_depth=any(case.depth is None for case in cases))
    for number, (case, command) in enumerate(zip(cases, commands, strict=True), 1):
        logger.info("Case %d of %d: %s", number, len(cases), case.name)
        with Folder.open(args.out / case.name, args.overwrite) as folder:
            folder.check_starts_with((picture := picture_of(case)).image, picture.key)
            world = command.finish(folder, command.begin(folder, command.start_in(folder, picture, models), models))
            yield case.scores(folder, world, scoring)
