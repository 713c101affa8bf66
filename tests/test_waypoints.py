"""Reading waypoints, and `record --path`."""

import re

import numpy as np
import pytest
from run_helpers import ROOT, assert_refused, reacharm, tiny_run

from reacharm.common.errors import InputError
from reacharm.experiments.video import recording
from reacharm.experiments.video.waypoints import read_waypoints

HEADER = "time,x,y,z\n"
BODY = "0,0.4,-0.1,0.5\n1.5,0.4,0.1,0.5\n2,0.35,0.1,0.55\n"
CLEAN = HEADER + BODY
EUROPEAN = BODY.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "BOM and CRLF": "\ufeff" + BODY.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "decimal commas": EUROPEAN,
    "sep line": "sep=;\nT;X;Y;Z\n" + EUROPEAN,
    "code page": ("Größe der Acht\nZeit (s);x [m];y [m];z [m]\n" + EUROPEAN).encode("cp1252"),
    "tabs": EUROPEAN.replace(";", "\t"),
    "spaces": "# t x y z\n  " + BODY.replace(",", "   "),
    "quoted": re.sub(r"[^;\n]+", r'"\g<0>"', EUROPEAN).replace(";", ","),
    "empty rows and columns": "\n,,,,,,\n" + re.sub(r"(.+)\n", r",\1,,\n\n", CLEAN) + ",,,,,,",
    "other order": "Z_m,note,Time in seconds,pos_y,X\n.5,a,0,−.1,.4\n.5,,1.5,+.1,4e-1\n.55,b,2,.1,.35",
    "row of units": HEADER + "s,m,m,m\n" + BODY,
    "comments": CLEAN.replace("1.5,", "# 1,0,0,0\n1.5,"),
    "late start": "10,0.4,-0.1,0.5\n11.5,0.4,0.1,0.5\n12,0.35,0.1,0.55",
}

REFUSED = {
    "line 1: x must be in metres": "t,x (mm),y (mm),z (mm)\n" + BODY,
    "line 1: y must be in metres": "t,x,y (in),z\n" + BODY,
    "line 1: z must be in metres": HEADER + "s,m,m,cm\n" + BODY,
    "line 1: time must be in seconds": "time_ms,x,y,z\n" + BODY,
    "line 1: the header has no column for time": "frame,x,y,z\n" + BODY,
    "line 1: the header has more than one column for x": "t,x,y,z,x\n" + BODY,
    "line 1: the header must name": "a,b,c,d\n" + BODY,
    "line 1: with no header.* 5 values": BODY.replace("\n", ",1\n"),
    "line 1: time must be a plain number, but is 'O'": "O" + BODY[1:],
    "line 2: there are 7 values.*decimal commas": CLEAN.replace(".", ","),
    "line 3: time must be a plain number, but is '#REF!'": CLEAN.replace("1.5", "#REF!"),
    "line 4: x must be a plain number, but is missing": CLEAN.replace("0.35", ""),
    "line 4: z must be a plain number, but is '1e999'": CLEAN.replace("0.55", "1e999"),
    "line 4: times must rise, but 2 s follows 2 s": CLEAN.replace("1.5", "2"),
    "line 3: a path may last 600 s": CLEAN.replace("1.5", "1500").replace("2,", "2000,"),
    "line 3: .*quotation marks": CLEAN.replace("1.5", '"1.5'),
    "at least two rows": HEADER + "0,1,2,3",
    "UTF-16": CLEAN.encode("utf-16"),
    "more than 200,000 lines": BODY * 70_000,
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "path.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "path.csv"

    return save


@pytest.fixture(scope="module")
def follower(tmp_path_factory):
    settings = {"agent": "classical", "goal": "moving", "episode_seconds": 0.6, "cores": 1, "video": False}
    return tiny_run(
        tmp_path_factory.mktemp("moving") / "run", settings, evaluation_episodes=1, validation_episodes=1
    )


@pytest.fixture
def filmed(monkeypatch):
    episodes = []
    monkeypatch.setattr(recording, "record_video", lambda *given: episodes.append(given[2]))
    return episodes


@pytest.mark.parametrize("form", SAME)
def test_a_file_reads_the_same_however_it_was_saved(saved, form):
    waypoints = read_waypoints(saved(SAME[form]))
    assert waypoints.times.tolist() == [0, 1.5, 2]
    assert waypoints.points.tolist() == [[0.4, -0.1, 0.5], [0.4, 0.1, 0.5], [0.35, 0.1, 0.55]]


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(saved, message):
    with pytest.raises(InputError, match=message):
        read_waypoints(saved(REFUSED[message]))


def test_the_path_meets_each_waypoint_smoothly_and_never_overshoots(saved):
    x = read_waypoints(saved("0,0,0,0\n1,0,0,0\n2,1,0,0\n3.01,1,0,0")).sampled(0.02)[:, 0]
    # The one cubic that leaves 0 and reaches 1 at rest.
    progress = (0.02 * np.arange(152) - 1).clip(0, 1)
    np.testing.assert_allclose(x, 3 * progress**2 - 2 * progress**3, atol=1e-12)


def test_the_arm_follows_the_example_and_tells_its_error(follower, filmed):
    example = ROOT / "examples" / "figure_eight.csv"
    outcome = reacharm("record", follower, "--path", example)
    assert (outcome.status, outcome.out) == (0, f"{follower / 'recording.mp4'}\n")

    table, (played,) = np.loadtxt(example, delimiter=",", skiprows=1), filmed
    tips = np.column_stack([np.interp(table[:, 0], played.time, axis) for axis in played.tip[0].T])
    assert abs(tips - table[:, 1:]).max() < 0.002
    errors = 1000 * np.linalg.norm(played.tip - played.target, axis=2)[0, played.time < table[-1, 0] + 0.01]
    rms, largest = re.fullmatch(r"Tracking error: (\S+) mm RMS, (\S+) mm at most.*\n", outcome.err).groups()
    assert (float(rms), float(largest)) == pytest.approx(
        (np.sqrt(np.mean(errors**2)), errors.max()), abs=0.05
    )


@pytest.mark.filterwarnings("default")
def test_a_fast_path_gets_a_warning_with_its_speed(follower, filmed, saved):
    outcome = reacharm("record", follower, "--path", saved("0,0.4,0,0.5\n0.2,0.4,0.1,0.5"))
    assert (outcome.status, len(filmed)) == (0, 1)
    assert re.match(r"warning: .*line 2: .* 0\.5 m/s .* 0\.25 m/s", outcome.err)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("0,0.4,0,0.5\n0.2,0.4,0.3,0.5", ["line 2", "1.5 m/s", "above 1 m/s"]),
        ("0,400,0,500\n2,400,100,500", ["line 1", "in metres"]),
        ("0,0,0,1.3\n2,0,0,1.2", ["start of the path", "0.150 m out"]),
        # The arm reaches up to 1.15 m, and the tolerance is 0.01 m.
        ("0,0,0,1.061\n1,0,0,1.261", ["At 0.5 s of the path", "out of the arm's reach"]),
    ],
)
def test_a_path_that_cannot_be_followed_is_refused(follower, saved, content, words):
    assert_refused(reacharm("record", follower, "--path", saved(content)), *words)


def test_a_path_needs_a_moving_goal_and_no_other_targets(follower, shared_run, saved):
    path = saved(CLEAN)
    assert_refused(reacharm("record", shared_run, "--path", path), "--goal moving")
    assert_refused(reacharm("record", follower, "--path", path, "--episodes", 2), "--episodes")
    assert_refused(reacharm("record", follower, "--path", path, "--target", 0.4, 0, 0.5), "--target")
    assert_refused(reacharm("record", follower, "--path", path.with_name("absent.csv")), "Cannot read")
