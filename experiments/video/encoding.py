"""Frames into an MP4 or a GIF, streamed through ffmpeg."""

import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import imageio_ffmpeg

from reacharm.common.errors import InputError, RunError
from reacharm.common.files import written_whole
from reacharm.robot.rendering.camera import Frame

FRAME_RATE = 25
"""Frames a second. A GIF counts time in hundredths of a second, and can keep this rate exactly."""
VIDEO_SUFFIXES = (".mp4", ".gif")

# What browsers play: H.264 in yuv420p, which needs even sides, with the index at the front of the file.
_MP4 = (
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p,"
    "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1 "
    "-c:v libx264 -preset veryfast -crf 19 -movflags +faststart"
)
# A GIF's palette depends on all frames. They wait on disk for it, where one pass would hold them in memory.
_GIF_PALETTE = "-c:v libx264rgb -preset ultrafast -qp 0 frames.mkv -vf palettegen -update 1 palette.png"
_GIF = "-i frames.mkv -i palette.png -lavfi paletteuse=dither=bayer:bayer_scale=4:diff_mode=rectangle"


def write_video(path: str | Path, frames: Iterable[Frame]) -> None:
    """Write frames of one size. `frames` is not started until `path` is known to be fit for a video."""
    with written_whole(path, VIDEO_SUFFIXES) as draft:
        frames = iter(frames)
        first = next(frames, None)
        if first is None:
            raise InputError(f"There is nothing to film for {path}: give at least one episode.")
        height, width, _ = first.shape
        source = f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {FRAME_RATE} -i -"
        if draft.suffix == ".mp4":
            _ffmpeg(f"{source} {_MP4} {draft.name}", draft.parent, chain([first], frames))
        else:
            _ffmpeg(f"{source} {_GIF_PALETTE}", draft.parent, chain([first], frames))
            _ffmpeg(f"{_GIF} {draft.name}", draft.parent)


def _ffmpeg(arguments: str, folder: Path, frames: Iterable[Frame] = ()) -> None:
    # Not imageio_ffmpeg.write_frames: it ignores ffmpeg's exit status and lets it print to the terminal.
    try:
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *arguments.split()]
    except RuntimeError as error:
        raise RunError(str(error)) from None
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log)
        assert process.stdin is not None
        try:
            # A broken pipe means that ffmpeg has failed, and its log says why.
            with suppress(BrokenPipeError), process.stdin as pipe:
                for frame in frames:
                    pipe.write(frame.tobytes())
            status = process.wait()
        finally:
            process.kill()
            process.wait()
        log.seek(0)
        complaints = log.read().decode(errors="replace").splitlines()
    if status != 0:
        raise OSError(f"ffmpeg failed ({complaints[0] if complaints else f'exit status {status}'})")
