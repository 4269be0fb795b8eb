"""Which files make up each clip of a dataset, from a CSV or from SpatialVID's folders."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from ...camera.formats.text import read_text
from ...errors import InputError
from .layout import TABLE

_COLUMNS = {"video path": "video", "caption": "prompt", "annotation path": "annotations"}
"""Other names for UE-Mem's columns."""


@dataclass(frozen=True)
class Entry:
    name: str
    video: Path | None
    poses: Path | None
    depth: Path | None = None
    prompt: str = ""


def list_entries(source: Path) -> list[Entry]:
    if source.is_file():
        return _from_table(source)
    if not source.is_dir():
        raise InputError(f"The dataset {source} does not exist.")
    tables = [source / TABLE] if (source / TABLE).is_file() else sorted(source.glob("[!.]*.[cC][sS][vV]"))
    if len(tables) > 1:
        raise InputError(f"{source} has several tables. Name one: {', '.join(table.name for table in tables)}.")
    if tables:
        return _from_table(tables[0])
    if (source / "videos").is_dir() and (source / "annotations").is_dir():
        return _from_spatialvid(source)
    raise InputError(f"{source} has neither a CSV of clips nor SpatialVID's videos and annotations folders.")


def _from_spatialvid(root: Path) -> list[Entry]:
    """Every clip with a video or with annotations, so that one which lacks the other is counted."""
    names = {f"{file.parent.name}/{file.stem}" for file in root.glob("videos/*/[!.]*.mp4")}
    names |= {f"{path.parent.name}/{path.name}" for path in root.glob("annotations/*/[!.]*") if path.is_dir()}
    return [
        Entry(f"videos/{name}.mp4", root / f"videos/{name}.mp4", root / "annotations" / name / "poses.npy")
        for name in sorted(names)
    ]


def _from_table(file: Path) -> list[Entry]:
    rows = _rows(file)
    root = _root(file, [_slashed(row.get("video", "")) for row in rows.values()])

    def locate(cell: str | None) -> Path | None:
        return root / _slashed(cell) if cell else None

    return [
        Entry(
            _slashed(row.get("video", "")) or f"line {line}",
            locate(row.get("video")),
            locate(f"{row['annotations']}/poses.npy" if row.get("annotations") else row.get("poses")),
            locate(row.get("depth")),
            row.get("prompt", ""),
        )
        for line, row in rows.items()
    ]


def _rows(file: Path) -> dict[int, dict[str, str]]:
    """Rows by line number. The header is the first line that names the columns, with whichever delimiter."""
    text = read_text(file)
    if "\ufffd" in text:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise InputError(f"Line {line} of {file} is not UTF-8 text. Save the table as 'CSV UTF-8'.")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                header = [_COLUMNS.get(name := cell.strip().lower(), name) for cell in cells]
                if "video" in header and {"poses", "annotations"} & set(header):
                    rows = {reader.line_num: [cell.strip() for cell in row] for row in reader}
                    return {line: dict(zip(header, row, strict=False)) for line, row in rows.items() if any(row)}
        except csv.Error as error:
            raise InputError(f"Line {reader.line_num} of {file} is not CSV: {error}.") from None
    raise InputError(f"{file} has no header with the columns 'video' and 'poses' (or SpatialVID's 'annotation path').")


def _root(table: Path, videos: list[str]) -> Path:
    """The table's folder, or the nearest above it that holds the videos: SpatialVID's table lies two levels down."""
    folders = table.absolute().parents[:3]
    return next((folder for folder in folders if any((folder / video).is_file() for video in videos)), folders[0])


def _slashed(cell: str) -> str:
    return cell.replace("\\", "/")
