"""A whole dataset: recorded in parallel, one finished clip at a time, so that a rerun carries on."""

import dataclasses
import json
import multiprocessing
import os
import shutil
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import cv2
from tqdm import tqdm

from ...errors import InputError
from ...media.files import check_own_folder, locked
from ...media.text import write_text
from ...media.video import read_frames
from ..clips.layout import FORMAT, INFO, RGB, ClipInfo
from .recording import record_clip
from .report import DatasetReport, write_report
from .settings import DatasetSettings
from .simulator import Simulator

MAX_CLIPS = 1_000_000
_MANIFEST, _UNFINISHED = "dataset.json", ".unfinished"


def synthesise(root: Path, settings: DatasetSettings, clips: int, simulators: Sequence[Simulator]) -> DatasetReport:
    """Bring the dataset in `root` up to `clips` clips. With several simulators, each runs in its own process."""
    if not 1 <= clips <= MAX_CLIPS:
        raise InputError(f"The number of clips must be from 1 to {MAX_CLIPS:,}, not {clips:,}.")
    with claimed(root, settings) as scratch:
        done = finished_clips(root)
        missing = sorted(set(range(clips)) - {info.number for info in done.values()})
        caption = captioner_for(settings) if missing else None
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


def captioner_for(settings: DatasetSettings) -> Callable[..., str] | None:
    if not settings.caption_model:
        return None
    from ...generation.captions import QwenCaptioner
    from ...hub import locate

    return QwenCaptioner(locate(settings.caption_model))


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
    text = json.dumps({"format": FORMAT, **dataclasses.asdict(settings)}, indent=1)
    if not any(root.glob(f"[!.]*/*/{INFO}")) and _is_ours(root / _MANIFEST):
        write_text(root / _MANIFEST, text)
    stored, wanted = dataclasses.asdict(DatasetSettings()) | _read_manifest(root / _MANIFEST), json.loads(text)
    if changes := [f"{k} {stored.get(k)!r} (not {value!r})" for k, value in wanted.items() if stored.get(k) != value]:
        raise InputError(f"{root} was made with {', '.join(changes)}. Use the same settings, or another folder.")


def _is_ours(manifest: Path) -> bool:
    return not manifest.exists() or {"format", "simulator"} <= _read_manifest(manifest).keys()


def _read_manifest(file: Path) -> dict:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{file} is damaged, so the settings of this dataset are unknown.") from None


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
