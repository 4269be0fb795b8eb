"""The video that PermaVid keeps beside a saved world. A file of the user's own with that name is never replaced."""

import logging
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..hub import fingerprint
from ..media.images import size_of
from ..media.video import count_frames, frame_rate, read_frames
from ..store.history import Take
from ..store.storage import Store
from ..store.timeline import last_picture
from .video_file import Filmed, write_film

logger = logging.getLogger(__name__)

VIDEO = "video.mp4"
SCRATCH = ".permavid-scratch"
"""The folder, inside a world's, for files that are not finished yet."""
_CODEC_LOSS = 8
"""The mean error, in levels of 255, that encoding may add to a frame. Another video differs by far more."""


def own_videos(folder: Path) -> list[str]:
    """The fingerprints of the videos in a folder that PermaVid is on record as having written."""
    try:
        store = Store.existing(folder)
        assert store.manifest
        return store.manifest.videos if store.manifest.version > 1 else _shown_in_format_1(store)
    except InputError:  # Without a manifest, or with a damaged one, nothing is on record.
        return []


def video_place(folder: Path, ours: list[str]) -> Path:
    """Where a folder's video goes: under the usual name, or the first numbered one that isn't the user's."""
    names = (VIDEO if number == 1 else f"video-{number}.mp4" for number in count(1))
    video = next(file for name in names if not (file := folder / name).exists() or fingerprint(file) in ours)
    if video.name != VIDEO:
        logger.warning("%s is not PermaVid's, so the video goes to %s.", folder / VIDEO, video.name)
    return video


def publish(store: Store, draft: Path, video: Path) -> None:
    """Put a new video in place. The manifest first records both, so that after a kill neither seems the user's."""
    store.note(videos=[fingerprint(file) for file in (video, draft) if file.exists()], fps=saved_rate(store))
    draft.replace(video)


def save_with_video(store: Store, world: Filmed, take: Take, ours: list[str], prefer: int | None = None) -> Path:
    """Save a world and write its video. The world changes last, so that a killed command can be run again."""
    video, draft = video_place(store.folder, ours), store.folder / SCRATCH / VIDEO
    pieces = write_film(draft, [world], video, store.manifest.pieces if store.manifest else [])
    publish(Store.existing(store.folder), draft, video)
    store.save(take, prefer, videos=[fingerprint(video)], pieces=pieces)
    with suppress(OSError):  # A command has more in there, and clears it up by itself.
        draft.parent.rmdir()
    return video


def saved_rate(store: Store) -> float | None:
    """The frame rate of the world in a folder. Format 1 didn't record one, so it is read from that world's video."""
    if not (manifest := store.manifest):
        return None
    return frame_rate(store.folder / VIDEO) if manifest.version == 1 and own_videos(store.folder) else manifest.fps


def _shown_in_format_1(store: Store) -> list[str]:
    """Format 1 records no video, so the one there counts as PermaVid's if it has the world's length and last frame."""
    video, take = store.folder / VIDEO, store.current
    if count_frames(video) != len(take):
        return []
    last, stored = next(read_frames(video, [len(take) - 1])), last_picture(take.records)
    same = size_of(last) == take.size and np.abs(last.astype(int) - stored).mean() < _CODEC_LOSS
    return [fingerprint(video)] if same else []
