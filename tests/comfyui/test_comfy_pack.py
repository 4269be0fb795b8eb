"""The pack as ComfyUI and its users find it."""

import ast
import re
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from support.comfy_source import ROOT, comfyui_folder

pytestmark = pytest.mark.comfyui

HELP = ROOT / "web" / "docs"


@pytest.fixture
def schemas(server):
    return {name: schema for name, schema in server.schemas.items() if name.startswith("PermaVid")}


def inputs_of(schema):
    return schema["input"]["required"] | schema["input"].get("optional", {})


def requirements(file):
    lines = [line for line in file.read_text().splitlines() if line.strip() and not line.startswith("#")]
    return {requirement.name.lower(): requirement for requirement in map(Requirement, lines)}


def test_every_node_that_the_source_defines_is_served(schemas):
    source = "".join(file.read_text(encoding="utf-8") for file in (ROOT / "nodes").glob("*.py"))
    assert schemas and schemas.keys() == set(re.findall(r'@node\("(\w+)"', source))


def test_every_node_input_and_output_explains_itself(schemas):
    for name, schema in schemas.items():
        assert schema["description"] and schema["category"].startswith("PermaVid/"), name
        assert all(options["tooltip"] for _, options in inputs_of(schema).values()), name
        assert len(schema["output_tooltips"]) == len(schema["output"]) and all(schema["output_tooltips"]), name


def test_every_node_has_a_help_page_that_names_its_inputs(server, schemas):
    assert {file.stem for file in HELP.glob("*.md")} == schemas.keys()
    manual = (ROOT / "docs" / "nodes.md").read_text(encoding="utf-8")
    for name, schema in schemas.items():
        page = server.http.get(f"{server.url}/extensions/PermaVid/docs/{name}.md").content.decode()
        assert not [one for one in inputs_of(schema) if f"`{one}`" not in page], name
        assert schema["dev_only"] or f"web/docs/{name}.md" in manual, name


def test_no_message_that_a_node_can_show_names_an_option_of_the_command_line(server):
    messages = server.get("/permavid_tests/messages")
    assert any("Set depth_kind to" in message for message in messages)
    assert not [message for message in messages if re.search(r"[ (`]--[a-z]|--[a-z-]+ ", message)]


def test_no_host_method_is_replaced_or_copied():
    trees = [ast.parse(file.read_text(encoding="utf-8")) for file in (ROOT / "nodes").glob("*.py")]
    parts = [part for tree in trees for part in ast.walk(tree)]
    assert not [part.name for part in parts if isinstance(part, ast.FunctionDef) and "forward" in part.name]
    named = {getattr(part, "attr", None) or getattr(part, "id", None) for part in parts}
    assert not named & {"forward", "forward_orig", "add_object_patch", "setattr", "eval", "exec", "subprocess"}


def test_the_requirements_add_one_package_and_pin_nothing_of_comfyuis():
    ours, hosts = requirements(ROOT / "requirements.txt"), requirements(comfyui_folder() / "requirements.txt")
    (opencv,) = ours.values()
    assert opencv.name not in hosts and not opencv.specifier
    needed = [need for need in map(Requirement, requires(opencv.name)) if not need.marker or need.marker.evaluate()]
    assert {need.name for need in needed} <= hosts.keys()
