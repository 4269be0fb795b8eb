"""The paper's protocol: each image goes through one script with a global edit and one with a local edit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..camera.script import EditStep, Step, parse_script
from ..errors import InputError
from ..media.files import numbered_files
from ..media.images import IMAGE_SUFFIXES
from ..media.text import read_rows, slashed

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
            raise InputError(
                f"{table} has the unknown column {unknown[0]!r}. Its columns may be {', '.join(_COLUMNS)}."
            )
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
