"""Frames into an MP4 or a GIF, streamed through imageio's ffmpeg writer."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

import imageio.v2 as imageio
import imageio_ffmpeg

from reacharm.common.errors import InputError, RunError
from reacharm.common.files import written_whole
from reacharm.robot.rendering.camera import Frame
from reacharm.robot.simulator.bullet import silenced

FRAME_RATE = 25
"""Frames a second. A GIF counts time in hundredths of a second, and can keep this rate exactly."""
VIDEO_SUFFIXES = (".mp4", ".gif")

# What browsers play: H.264 in yuv420p, which needs even sides, with the index at the front of the file.
# One thread keeps up with the camera, and wastes less.
_MP4 = (
    "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p,"
    "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1 "
    "-threads 1 -filter_threads 1 -preset veryfast -crf 19 -movflags +faststart"
)
# A GIF's palette depends on all frames. They wait on disk for it, where one pass would hold them in memory.
_LOSSLESS = "-c:v libx264rgb -pix_fmt rgb24 -preset ultrafast -qp 0"
_GIF_PASSES = (
    "-i frames.mkv -vf palettegen -update 1 palette.png",
    "-i frames.mkv -i palette.png -lavfi paletteuse=dither=bayer:bayer_scale=4:diff_mode=rectangle draft.gif",
)


def write_video(path: str | Path, frames: Iterable[Frame]) -> None:
    """Write frames of one size. `frames` is not started until `path` is known to be fit for a video."""
    with written_whole(path, VIDEO_SUFFIXES) as draft:
        frames = iter(frames)
        if (first := next(frames, None)) is None:
            raise InputError(f"There is nothing to film for {path}: give at least one episode.")
        try:
            ffmpeg = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-nostdin"]
        except RuntimeError as error:
            raise RunError(str(error)) from None
        if draft.suffix == ".mp4":
            _stream(draft, _MP4, first, frames)
            return
        _stream(draft.with_name("frames.mkv"), _LOSSLESS, first, frames)
        for arguments in _GIF_PASSES:
            done = subprocess.run([*ffmpeg, *arguments.split()], cwd=draft.parent, capture_output=True)
            _check(done.stderr, finished=done.returncode == 0)


def _stream(path: Path, options: str, first: Frame, rest: Iterator[Frame]) -> None:
    # imageio ignores ffmpeg's exit status and lets it print, so it prints to a log, with its progress.
    log, arguments = path.with_name("log"), [*options.split(), "-v", "error", "-progress", "pipe:2"]
    with imageio.get_writer(
        path, "FFMPEG", fps=FRAME_RATE, quality=None, macro_block_size=1, output_params=arguments
    ) as writer:
        try:
            with silenced(log):
                writer.append_data(first)
            for frame in rest:
                writer.append_data(frame)
        except OSError as error:
            if not isinstance(error.__context__, BrokenPipeError):  # after that, the log says why
                raise
    _check(log.read_bytes(), finished=b"progress=end" in log.read_bytes())


def _check(log: bytes, finished: bool) -> None:
    complaints = [line for line in log.decode(errors="replace").splitlines() if not re.match(r"\w+=", line)]
    if complaints or not finished:
        raise OSError(f"ffmpeg failed ({complaints[0] if complaints else 'it was stopped'})")
