"""The shipped workflows, and the prompts that the frontend makes of them."""

import json
import re

from support.comfy_source import ROOT

FOLDER = ROOT / "workflows"
NAMES = sorted(file.stem for file in FOLDER.glob("*.json"))
FROM_A_CLIP = ("9_clean_plate", "10_another_camera", "11_poster_on_a_clip")
NOTE, MUTED = "MarkdownNote", 2


def read(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def prompt_of(workflow, schemas, muted=False):
    """The API form of a workflow, with its `muted` nodes or without."""
    links = {link: [str(node), slot] for link, node, slot, *_ in workflow["links"]}
    return {
        str(node["id"]): {
            "class_type": node["type"],
            "inputs": _widgets(node, schemas[node["type"]])
            | {slot["name"]: links[slot["link"]] for slot in node["inputs"] if slot["link"]},
        }
        for node in workflow["nodes"]
        if node["type"] != NOTE and (muted or node["mode"] != MUTED)
    }


def _widgets(node, schema):
    """Values are stored by position, and a seed is followed by what to do with it after a run."""
    specs = schema["input"]["required"] | schema["input"].get("optional", {})
    values, found = iter(node["widgets_values"]), {}
    for name in (slot["name"] for slot in node["inputs"] if "widget" in slot and slot["name"] in specs):
        found[name] = next(values)
        if name == "seed":
            next(values)
    return found


def shrink(prompt, size):
    """What changes, by node, to make a prompt quick: a small picture, short moves and few steps."""
    quick = {"width": size[0], "height": size[1], "steps": 2}
    changes = {}
    for node_id, node in prompt.items():
        changes[node_id] = {name: value for name, value in quick.items() if name in node["inputs"]}
        if node["class_type"] == "PermaVidVideo":
            changes[node_id] = {}
        if script := node["inputs"].get("script"):
            changes[node_id]["script"] = re.sub(r"for \d+ frames", "for 5 frames", script)
    return changes


def ids_of(prompt, kind):
    return [node_id for node_id, node in prompt.items() if node["class_type"] == kind]
