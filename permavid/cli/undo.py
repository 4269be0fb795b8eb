"""Drop a saved world's last step: a move or an edit.

Nothing is deleted. The take keeps the step, and `takes --use` brings it back.
"""

import argparse

from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> None:
    import logging

    from ..store.history import steps_of
    from ..store.manifest import check_saved
    from ..story.folder import Folder
    from .shared.running import report

    check_saved(args.world)
    with Folder.open(args.world) as folder:
        last = steps_of(folder.store.current.records)[-1:]
        world = folder.load().undo()
        folder.show(world)
        logging.getLogger(__name__).info("Dropped the step: %s", last[0].text)
        report(folder, world, args.json)
