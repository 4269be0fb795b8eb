"""The processes that `accelerate launch` or `torchrun` started together, one for each GPU."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import torch.distributed as distributed
from accelerate import PartialState

_PATIENCE = timedelta(days=7)
"""One process may fetch models or finish a long case while the others wait. A launcher ends them all if one dies."""


class Team:
    """A set of processes led by the first. Messages go over the CPU, so that a waiting one leaves its GPU idle."""

    def __init__(self, cpu: bool) -> None:
        # Given a backend for the CPU, diffusers trades the shares' sizes there, and doesn't stall the GPU for them.
        distributed.init_process_group("cpu:gloo" if cpu else "cpu:gloo,cuda:nccl")
        self._state = PartialState(cpu=cpu)
        self.rank, self.size = self._state.process_index, self._state.num_processes
        self._group: Any = distributed.new_group(backend="gloo", timeout=_PATIENCE)

    def share(self, message: Any = None) -> Any:
        """Send the leader's message to every process, and return it in each."""
        box = [message]
        distributed.broadcast_object_list(box, src=0, group=self._group)
        return box[0]

    def gather(self, message: Any) -> list[Any]:
        """Collect one message from each process, in the order of their ranks."""
        messages = [None] * self.size
        distributed.all_gather_object(messages, message, group=self._group)
        return messages

    def disband(self) -> None:
        """End the process groups, and wait for the threads that carried the messages.

        Such a thread frees a message's tensors after the call has returned, and needs the interpreter for that. If
        Python is exiting by then, the process aborts. Torch joins the threads only once nothing refers to their group.
        """
        self._state.destroy_process_group()
        del self._group
