"""Builds API-format prompts, filling in each widget's default as the frontend would."""

import uuid
from dataclasses import dataclass

import numpy as np

from permavid import World


@dataclass(frozen=True)
class Node:
    """Used as an input, a node stands for its first output; `node[i]` is another."""

    id: str

    def __getitem__(self, output):
        return [self.id, output]


class Graph(dict):
    def __init__(self, server):
        super().__init__()
        self.server = server

    def add(self, kind, **inputs):
        required = self.server.schemas[kind]["input"]["required"]
        defaults = {name: value for name, spec in required.items() if (value := default(*spec)) is not None}
        given = {name: value[0] if isinstance(value, Node) else value for name, value in inputs.items()}
        node = Node(str(len(self) + 1))
        self[node.id] = {"class_type": kind, "inputs": defaults | given}
        return node

    def batch(self, array):
        """An IMAGE or a MASK with these values: uint8, or from 0 to 1."""
        file = self.server.base / f"{uuid.uuid4().hex}.npy"
        np.save(file, np.asarray(array, np.float32) / (255 if array.dtype == np.uint8 else 1))
        return self.add("TestBatch", file=str(file))

    def set(self, node, **inputs):
        self[node.id]["inputs"].update(inputs)

    def run(self):
        return self.server.run(self)

    def values(self, *links):
        """Run, and return what is on these wires: arrays, text, numbers, or a World."""
        probes = [self.add("TestProbe", value=link) for link in links]
        try:
            shown = self.run().outputs
        finally:
            for probe in probes:
                del self[probe.id]
        readers = {"array": np.load, "world": World.load, "plain": lambda value: value}
        return [readers[kind](one) for probe in probes for kind, found in shown[probe.id].items() for one in found]

    def value(self, link):
        return self.values(link)[0]


def default(kind, options=None):
    options = options or {}
    choices = kind if isinstance(kind, list) else options.get("options")
    first = choices[0] if choices else "" if kind == "STRING" else None
    return options.get("default", first["key"] if isinstance(first, dict) else first)
