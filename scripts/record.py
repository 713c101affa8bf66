"""Film a run's policy as MP4 or GIF."""

import os

from reacharm.experiments.video.recording import RecordOptions, record
from reacharm.scripts.cli import run
from reacharm.scripts.options import Parser


def main(arguments: list[str]) -> None:
    parser = Parser("record RUN", __doc__)
    parser.add_run()
    parser.add_settings("video", RecordOptions.model_fields)
    # Many Gymnasium envs draw with pygame, which would look for a screen and speakers, and complain.
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
        os.environ.setdefault(driver, "dummy")
    print(record(**parser.given(arguments)))


if __name__ == "__main__":
    run(main)
