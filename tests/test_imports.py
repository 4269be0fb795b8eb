"""Imports run one way, and all of them resolve."""

import ast
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"errors", "limits", "options", "version"},
    {"strides", "identity"},
    {"media", "hub"},
    {"camera"},
    {"geometry"},
    {"tracking"},
    {"depth"},
    {"store"},
    {"edits"},
    {"memory"},
    {"generation"},
    {"engine"},
    {"world"},
    {"story", "scenes"},
    {"inspector", "studio"},
    {"train", "demo"},
    {"evaluate"},
    {"cli"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
HOST = {"comfy", "comfy_api", "comfy_execution", "comfy_extras", "folder_paths", "latent_preview", "nodes", "server"}


def imports(file):
    """Each imported name as a tuple from the repository's root, and whether the import is relative."""
    package = file.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((tuple(alias.name.split(".")), False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            module = tuple(node.module.split(".")) if node.module else ()
            yield from (((*base, *module, alias.name), node.level > 0) for alias in node.names)


@pytest.mark.parametrize("part", sorted(RANK))
def test_the_library_imports_only_from_lower_layers(part):
    for file in [*ROOT.glob(f"permavid/{part}.py"), *ROOT.glob(f"permavid/{part}/**/*.py")]:
        for name, relative in imports(file):
            if not relative:
                assert name[0] not in {*HOST, "permavid"}, file
            elif file.name != "__main__.py":
                assert name[0] == "permavid" and (name[1] == part or RANK[name[1]] < RANK[part]), (file, name)


def test_every_part_has_a_layer():
    parts = {file.relative_to(ROOT / "permavid").parts[0].removesuffix(".py") for file in ROOT.glob("permavid/**/*.py")}
    assert parts - {"__init__", "__main__"} == set(RANK)


def test_nodes_use_neither_the_command_line_nor_training():
    used = {name[1] for file in ROOT.glob("nodes/**/*.py") for name, _ in imports(file) if name[0] == "permavid"}
    assert "world" in used and not used & {"cli", "train"}


def test_no_modules_import_each_other():
    files = [file for part in ("permavid", "nodes", "benchmarks") for file in ROOT.glob(f"{part}/**/*.py")]
    modules = {
        tuple(p for p in file.relative_to(ROOT).with_suffix("").parts if p != "__init__"): file for file in files
    }
    used = {
        module: {name if name in modules else name[:-1] for name, _ in imports(file)} - {module}
        for module, file in modules.items()
    }
    TopologicalSorter(used).prepare()


def test_nothing_imports_the_benchmarks():
    files = [file for part in ("permavid", "nodes", "tests") for file in ROOT.glob(f"{part}/**/*.py")]
    assert not [file for file in files for name, _ in imports(file) if name[0] == "benchmarks"]


def test_benchmarks_import_only_what_the_library_has():
    wanted = {name for file in ROOT.glob("benchmarks/**/*.py") for name, _ in imports(file) if name[0] == "permavid"}
    for *module, name in wanted:
        is_module = ROOT.joinpath(*module, name).is_dir() or ROOT.joinpath(*module, f"{name}.py").is_file()
        assert is_module or hasattr(import_module(".".join(module)), name), (module, name)
