"""The paper's protocol: each image goes through one script with a global edit and one with a local edit."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from ..camera.script import EditStep, Step, parse_script
from ..errors import InputError
from ..media.files import numbered_files
from ..media.images import IMAGE_SUFFIXES
from ..media.text import read_rows, read_text, slashed, write_text
from ..story.folder import Folder
from ..world import World
from .footage import Footage
from .result import label, write_report
from .score import estimates, table_as_json
from .scoring import evaluate

SCRIPTS = {
    "global": ("w-49-0.05, s-49-0.05, left-49-1.0, right-49-1.0, right-49-1.0", "left-49-1.0, left-49-1.0"),
    "local": ("w-49-0.05, s-49-0.05", "right-49-0.5, right-49-0.5, left-49-0.5, left-49-0.5, left-49-0.5"),
}
"""The authors' moves before and after each kind of edit."""
_COLUMNS = ("image", "global", "local", "prompt", "depth")


@dataclass(frozen=True)
class Case:
    image: Path
    scope: str
    edit: str
    """The edit, as a prompt or as the path of a ready picture."""
    caption: str = ""
    depth: Path | None = None

    @property
    def name(self) -> str:
        return f"{self.scope}/{self.image.stem}"

    @property
    def edit_prompt(self) -> str:
        return "" if _is_picture(self.edit) else self.edit

    @property
    def steps(self) -> tuple[Step, ...]:
        before, after = SCRIPTS[self.scope]
        edit = EditStep(self.edit_prompt or None, None if self.edit_prompt else self.edit, scope=self.scope)
        return (*parse_script(before), edit, *parse_script(after))

    def scores(self, folder: Folder, world: World, scoring: dict[str, Any]) -> dict[str, Any]:
        """Score the case's world, or read its `scores.json` if that is of these very frames and this scoring.

        `scoring` holds the arguments for `evaluate`.
        """
        assert folder.store.manifest
        file, tolerance = folder.path / "scores.json", astuple(scoring["tolerance"]) if scoring["tolerance"] else ()
        how = scoring | {"tolerance": list(tolerance), "device": None}
        wanted = {"files": sorted(folder.store.manifest.files), "scoring": how}
        with suppress(FileNotFoundError, ValueError, TypeError):  # Damaged scores are worked out again.
            if wanted.items() <= (stored := dict(json.loads(read_text(file)))).items():
                return stored
        evaluation = evaluate(Footage.from_world(world, [self.edit_prompt] * (self.scope == "global")), **scoring)
        write_report(folder.path / "report.html", evaluation, self.name)
        values = {key: one.value for key, one in evaluation.scores.items() if one.value is not None}
        record = wanted | {"values": values, "missing": evaluation.missing}
        write_text(file, json.dumps(record, indent=1))
        return record


def list_cases(folder: Path, table: Path | None, prompts: Mapping[str, str], scopes: Sequence[str]) -> list[Case]:
    """Make cases of each row of the `table`, or else each image in `folder`.

    `prompts` serve where a scope has no edit of its own.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of images.")
    if table is None:
        rows = [{"image": file.name} for file in numbered_files(folder, IMAGE_SUFFIXES)]
    else:
        rows = list(read_rows(table, {"image"}).values())
        if unknown := [name for row in rows for name, cell in row.items() if cell and name not in _COLUMNS]:
            raise InputError(f"{table} has the unknown column {unknown[0]!r}. Choose from {', '.join(_COLUMNS)}.")
    if not rows or not all(row.get("image") for row in rows):
        raise InputError(f"{table or folder} holds no images" + (", or has a row without one." if table else "."))
    cases = [_case(folder, row, scope, row.get(scope) or prompts[scope]) for row in rows for scope in scopes]
    name, count = Counter(case.name.lower() for case in cases).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} images would share the folder {name}. Give each image a name of its own.")
    return cases


def _case(folder: Path, row: Mapping[str, str], scope: str, edit: str) -> Case:
    if not edit.strip():
        raise InputError(f"The {scope} edit of {row['image']} is empty.")
    depth = folder / slashed(row["depth"]) if row.get("depth") else None
    edit = str(folder / slashed(edit)) if _is_picture(edit) else edit
    return Case(folder / slashed(row["image"]), scope, edit, row.get("prompt", ""), depth)


def _is_picture(edit: str) -> bool:
    return edit.lower().endswith(IMAGE_SUFFIXES)


def summarise(cases: Sequence[Case], records: Mapping[str, dict[str, Any]], out: Path) -> tuple[dict[str, Any], str]:
    """Write `summary.json` from each case's scores, by its name. Give what the file holds, and the same as text."""
    means, missing, lines = {}, dict[str, list[str]](), []
    for scope in dict.fromkeys(case.scope for case in cases):
        means[scope] = estimates([records[case.name]["values"] for case in cases if case.scope == scope])
        lines.append(f"After a {scope} edit, with 95% intervals over the cases:")
        for key, estimate in means[scope].items():
            lines.append(f"  {label(key).title:<34}{estimate.text(label(key).form)}, {estimate.cases} scored")
    for case in cases:
        for key, reason in records[case.name]["missing"].items():
            missing.setdefault(f"{key}: {reason}", []).append(case.name)
    lines += [f"Missing in {len(names)} of {len(cases)} cases, {what}" for what, names in missing.items()]
    summary = table_as_json(means) | {"missing": missing}
    write_text(out / "summary.json", json.dumps(summary, indent=1))
    return summary, "\n".join(lines)
