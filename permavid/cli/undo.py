"""Drop a saved world's last step: a move, an edit or a change of prompt.

Nothing is deleted. The take keeps the step, and `takes --use` brings it back.
"""

import argparse

from .shared import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_world(parser)
    options.add_output(parser)


def run(args: argparse.Namespace) -> None:
    import logging
    from dataclasses import replace

    from ..store.history import steps_of, undone
    from ..store.manifest import check_saved
    from ..story.folder import Folder
    from .shared.running import report

    check_saved(args.world)
    with Folder.open(args.world) as folder:
        take = folder.store.current  # Only what is kept is loaded, so that a damaged last chunk can be undone.
        records, prompt = undone(take.records, take.prompt)
        folder.show(world := folder.load(replace(take, records=records, prompt=prompt)))
        dropped = "the new prompt" if records == take.records else steps_of(take.records)[-1].text
        logging.getLogger(__name__).info("Dropped the step: %s", dropped)
        report(folder, world, args.json)
