"""ComfyUI's peak RAM over a short and a long video: python -m benchmarks.comfyui_ram

Run Script makes 832×480 frames with the preview generator, and World to Video and Save Video write them. The long run
needs 4 GB of temporary disk space.
"""

from concurrent.futures import ThreadPoolExecutor, wait

import psutil
from support.comfy_rig import Rig
from support.comfy_server import Server, shared_server

SIZE, CHUNKS = (832, 480), (4, 40)
MOVES = ("turn right 30 and forward 0.2", "turn left 30 and back 0.2")


def peak_megabytes(server: Server, chunks: int) -> float:
    rig, process, peak = Rig(server), psutil.Process(server.process.pid), 0
    script = ", ".join(MOVES * (chunks // len(MOVES)))
    world = rig.script(rig.sample(*SIZE), rig.preview(), script, frames=49)
    rig.add("SaveVideo", video=rig.add("PermaVidVideo", world=world))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(server.run, rig, timeout=3600)
        while wait([running], timeout=0.01).not_done:
            peak = max(peak, process.memory_info().rss)
        running.result()
    return peak / 1e6


def main() -> None:
    server = shared_server()
    print(f"Idle: {psutil.Process(server.process.pid).memory_info().rss / 1e6:,.0f} MB")
    peaks = [peak_megabytes(server, chunks) for chunks in CHUNKS]
    for chunks, peak in zip(CHUNKS, peaks, strict=True):
        print(f"{48 * chunks + 1:,} frames: {peak:,.0f} MB at the peak")
    print(f"Growth: {peaks[1] - peaks[0]:,.0f} MB")


if __name__ == "__main__":
    main()
