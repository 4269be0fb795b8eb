"""One of several CPU processes: `python training_process.py SETTINGS FOLDER`, with torchrun's variables set.

It trains once under DDP, and then under FSDP with the shipped config, unbroken, resumed, and in bf16.
"""

import json
import os
import sys
from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin, PartialState
from accelerate.commands.launch import _validate_launch_command, launch_command_parser
from accelerate.state import AcceleratorState
from accelerate.utils import prepare_multi_gpu_env

from permavid.train import run
from permavid.train.config import load_config


def launch_arguments(name: str) -> Namespace:
    """What `accelerate launch` makes of a shipped config."""
    file = files("permavid.train") / "launch" / f"{name}.yaml"
    arguments = launch_command_parser().parse_args(["--config_file", str(file), "-m", "permavid.train"])
    return _validate_launch_command(arguments)[0]


def sharded(config, plain=run._accelerator):
    """Accelerate turns FSDP on only for GPUs, though all that follows works on gloo too."""
    accelerator = plain(config)
    accelerator.state.fsdp_plugin = FullyShardedDataParallelPlugin()
    accelerator.state.fsdp_plugin.set_mixed_precision(accelerator.mixed_precision.replace("no", "fp32"))
    accelerator.state.distributed_type = PartialState().distributed_type = DistributedType.FSDP
    return accelerator


def main(settings, folder):
    def train(name, **changes):
        run.train(load_config(settings=settings | {"out": folder / name} | changes))

    Accelerator.end_training = Accelerator.wait_for_everyone  # The process group serves every run here.
    run._VALIDATION_STEPS = 1
    train("ddp")
    environment = prepare_multi_gpu_env(launch_arguments("fsdp"))
    os.environ.update({name: value for name, value in environment.items() if name.startswith("FSDP_")})
    run._accelerator = sharded
    train("fsdp")
    train("resumed", steps=1)
    train("resumed")
    AcceleratorState._reset_state()
    train("bf16", precision="bf16")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), Path(sys.argv[2]))
