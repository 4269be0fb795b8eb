"""A whole dataset, with its table and report. It grows by finished clips, so that a rerun carries on."""

import csv
import dataclasses
import json
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ...errors import InputError
from ...generation.captions import QwenCaptioner
from ...hub import locate
from ...media.files import atomic, check_own_folder, locked
from ...media.images import read_image, write_image
from ...media.text import as_cell, read_rows, slashed, write_text
from ...media.video import read_frames
from ..clips.clip import DEPTH_VIDEO, FORMAT, INFO, POSES, RGB, TABLE, ClipInfo
from .recording import PLAN, Simulator, record_clip
from .settings import DatasetSettings

MAX_CLIPS = 1_000_000
"""The most clips that may be asked for, so that a typo is refused at once."""
_MANIFEST, _UNFINISHED, _PATHS = "dataset.json", ".unfinished", "paths.png"
_COLUMNS = ("video", "prompt", "vace_reference_image", "poses", "depth", "original_pose_height", "original_pose_width")
"""The columns of UE-Mem's table."""
_PLANS_ACROSS = 4
"""The picture of the paths has so many clips in a row, and at most as many rows."""
_INK = (70, 74, 82)


def synthesise(root: Path, settings: DatasetSettings, clips: int, simulators: Sequence[Simulator]) -> dict[str, Any]:
    """Bring the dataset in `root` up to `clips` clips. With several simulators, each runs in its own process."""
    if not 1 <= clips <= MAX_CLIPS:
        raise InputError(f"The number of clips must be from 1 to {MAX_CLIPS:,}, not {clips:,}.")
    with claimed(root, settings) as scratch:
        done = finished_clips(root)
        missing = sorted(set(range(clips)) - {info.number for info in done.values()})
        caption = QwenCaptioner(locate(settings.caption_model)) if missing and settings.caption_model else None
        with closing(_recorded(simulators, settings, missing, scratch)) as results:
            for stage, info in tqdm(results, total=len(missing), unit="clip", disable=None):
                unfinished, folder = scratch / str(info.number), root / stage / f"{stage}_ep{info.number:05d}"
                if caption:
                    info.caption = caption(next(read_frames(unfinished / RGB, [0])))
                write_text(unfinished / INFO, info.model_dump_json(indent=1))
                folder.parent.mkdir(exist_ok=True)
                done[unfinished.rename(folder)] = info
        return write_report(root, done, len(missing), settings.size)


def finished_clips(root: Path) -> dict[Path, ClipInfo]:
    return {file.parent: ClipInfo.read(file) for file in root.glob(f"[!.]*/*/{INFO}")}


@contextmanager
def claimed(root: Path, settings: DatasetSettings) -> Iterator[Path]:
    """Lock a dataset's folder, which must be new or have these settings, and give a scratch folder inside it."""
    check_own_folder(root, _MANIFEST)
    with locked(root):
        _hold_to(root, settings)
        shutil.rmtree(root / _UNFINISHED, ignore_errors=True)
        try:
            yield root / _UNFINISHED
        finally:
            shutil.rmtree(root / _UNFINISHED, ignore_errors=True)


def _hold_to(root: Path, settings: DatasetSettings) -> None:
    """Refuse to add to a dataset with other settings.

    Settings are binding from the first finished clip on. One that the manifest lacks has its default.
    """
    file, text = root / _MANIFEST, json.dumps({"format": FORMAT, **dataclasses.asdict(settings)}, indent=1)
    try:
        stored = dict(json.loads(file.read_bytes() if file.exists() else text))
    except (ValueError, TypeError):
        raise InputError(f"{file} is damaged, so the settings of this dataset are unknown.") from None
    if {"format", "simulator"} <= stored.keys() and not any(root.glob(f"[!.]*/*/{INFO}")):
        write_text(file, text)
        return
    stored, wanted = dataclasses.asdict(DatasetSettings()) | stored, json.loads(text)
    if changes := [f"{k} {stored.get(k)!r} (not {value!r})" for k, value in wanted.items() if stored.get(k) != value]:
        raise InputError(f"{root} was made with {', '.join(changes)}. Use the same settings, or another folder.")


def _recorded(
    simulators: Sequence[Simulator], settings: DatasetSettings, numbers: list[int], scratch: Path
) -> Generator[tuple[str, ClipInfo], None, None]:
    """Record clips, and yield each as it finishes.

    A simulator films one at a time, since an Unreal server takes a single client.
    """
    jobs = [(simulators[n % len(simulators)], settings, n, scratch / str(n)) for n in numbers]
    if len(simulators) == 1:
        yield from (record_clip(*job) for job in jobs)
        return
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = [ProcessPoolExecutor(1, context, _start_worker) for _ in simulators]
        for worker in workers:
            stack.callback(worker.shutdown, cancel_futures=True)
        futures = [workers[job[2] % len(workers)].submit(record_clip, *job) for job in jobs]
        try:
            yield from (future.result() for future in as_completed(futures))
        except BrokenProcessPool:
            raise InputError("A worker was killed, perhaps for lack of memory. Rerun with fewer --workers.") from None


def _start_worker() -> None:
    """Set a worker process to use one core, and to end with its parent even if that is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl+C ends it at once, without a traceback.
    threading.Thread(target=end_with_parent, daemon=True).start()


def write_report(
    root: Path, clips: dict[Path, ClipInfo], recorded: int, size: tuple[int, int], left_out: int = 0
) -> dict[str, Any]:
    """Write a dataset's table and the picture of its paths, and give its figures as `--json` prints them.

    The `clips` are keyed by folder. This run `recorded` some of them, and `left_out` those that can't be used.
    """
    clips = dict(sorted(clips.items(), key=lambda clip: clip[1].number))
    _write_table(root, clips, size)
    plans = [_labelled(read_image(folder / PLAN), info) for folder, info in list(clips.items())[: _PLANS_ACROSS**2]]
    columns = min(_PLANS_ACROSS, len(plans))
    plans += [np.full_like(plans[0], 255)] * (-len(plans) % columns)
    write_image(root / _PATHS, np.vstack([np.hstack(plans[i : i + columns]) for i in range(0, len(plans), columns)]))
    revisits = [info.revisit_rate for info in clips.values()]
    covered = [info.coverage for info in clips.values() if info.coverage is not None]
    return {
        "clips": len(clips),
        "recorded": recorded,
        "frames": sum(info.frames for info in clips.values()),
        "revisit_rate": fmean(revisits),
        "least_revisit_rate": min(revisits),
        "coverage": fmean(covered) if covered else None,
        "metres_walked": sum(info.metres_walked for info in clips.values()),
        "table": str(root / TABLE),
        "picture": str(root / _PATHS),
        "left_out": left_out,
    }


def _write_table(root: Path, clips: dict[Path, ClipInfo], size: tuple[int, int]) -> None:
    """Add rows for the clips that a dataset's table lacks. Whatever someone has written there stays."""
    rows = list(read_rows(root / TABLE, {"video"}, keep_case=True).values()) if (root / TABLE).is_file() else []
    columns = {name.lower(): name for name in (*_COLUMNS, *(name for row in rows for name in row))}
    listed = {slashed(row.get(columns["video"], "")) for row in rows}
    before = len(rows)
    for folder, info in clips.items():
        video, poses, depth = ((folder / name).relative_to(root).as_posix() for name in (RGB, POSES, DEPTH_VIDEO))
        if video not in listed:
            cells = [video, info.caption, "", poses, depth, str(size[1]), str(size[0])]
            rows.append({columns[name]: cell for name, cell in zip(_COLUMNS, cells, strict=True)})
    if len(rows) > before:
        with atomic(root / TABLE) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, list(columns.values()))
            table.writeheader()
            table.writerows({name: as_cell(cell) for name, cell in row.items()} for row in rows)


def _labelled(plan: np.ndarray, info: ClipInfo) -> np.ndarray:
    framed = cv2.copyMakeBorder(plan, 22, 4, 4, 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    label = f"{info.number}: {info.revisit_rate:.0%} revisits"
    label += "" if info.coverage is None else f", {info.coverage:.0%} covered"
    return cv2.putText(framed, label, (4, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.45, _INK, 1, cv2.LINE_AA)
