"""The `permavid` command.

Each command is a module here with a docstring (its help), `configure(parser)` and `run(args)`. Modules import the
library inside `run`, so that `--help` loads nothing heavy.
"""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ..errors import InputError, is_out_of_memory
from ..version import VERSION
from .models.together import launched, run_together

COMMANDS = (
    "demo",
    "generate",
    "start",
    "move",
    "edit",
    "remove",
    "replay",
    "undo",
    "takes",
    "inspect",
    "export",
    "convert",
    "dataset",
    "train",
    "evaluate",
    "protocol",
    "ablation",
)
_OUT_OF_MEMORY = (
    "out of memory; finished work is saved. Close other programs or add --offload block, and run the command again."
)


def main(argv: Sequence[str] | None = None) -> int:
    # By default torch's idle threads spin, which makes a run several times slower if another program needs a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    args = _parser().parse_args(argv)
    from tqdm.contrib.logging import logging_redirect_tqdm

    logging.basicConfig(format="%(message)s")
    logging.getLogger("permavid").setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(), logging_redirect_tqdm():
            warnings.showwarning = lambda message, *where, **more: print(message, file=sys.stderr)
            _check_text(sys.argv[1:] if argv is None else argv)
            (run_together if launched(args.command) else args.run)(args)
        return 0
    except KeyboardInterrupt:
        problem, code = "interrupted; finished work is saved", 130
    except (InputError, OSError) as error:
        problem, code = str(error), 1
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        problem, code = _OUT_OF_MEMORY, 1
    print(f"permavid: {problem}", file=sys.stderr)
    return code


def _check_text(arguments: Sequence[str]) -> None:
    """Refuse bytes that aren't UTF-8, which Python holds as surrogates. No manifest or video library takes them."""
    for text in (*map(str, arguments), str(Path.cwd())):
        if (readable := text.encode(errors="replace").decode()) != text:
            raise InputError(f"{readable!r} has characters that aren't UTF-8, shown as '?'. Rename or retype it.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="permavid", description="Long, consistent video from one image and a camera path, with edits that stay."
    )
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __name__)
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run, command=name)
    return parser
