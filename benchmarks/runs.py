"""What the training benchmarks share: `reacharm train` as a user runs it, timed, and a Markdown table."""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil


def options(description, seeds=1):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks", Path(sys.argv[0]).stem))
    parser.add_argument("--seeds", type=int, default=seeds)
    parser.add_argument(
        "--jobs", type=int, default=1, help="Runs at a time. With more than 1, each gets one core."
    )
    parser.add_argument("--only", nargs="+", help="Run only the rows with these names.")
    return parser


def train_rows(rows, asked):
    """For {name: flags}, each seed's result. A run that an earlier call finished is not repeated."""
    rows = {name: flags for name, flags in rows.items() if name in (asked.only or rows)}
    cores = ["--cores", "1"] if asked.jobs > 1 else []
    with ThreadPoolExecutor(asked.jobs) as pool:
        started = {
            (name, seed): pool.submit(
                train, asked.out / f"{name}-{seed}", [*flags, *cores, "--seed", str(seed)]
            )
            for seed in range(asked.seeds)
            for name, flags in rows.items()
        }
    return {name: [started[name, seed].result() for seed in range(asked.seeds)] for name in rows}


def train(folder, flags):
    """The run's result, with what `timed` gives for the whole command."""
    record = folder.with_name(f"{folder.name}.json")
    if record.exists() and (earlier := json.loads(record.read_text()))["flags"] == flags:
        return earlier
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "reacharm.scripts.train", "--out", str(folder), *flags]
    cost = timed(command, folder.with_name(f"{folder.name}.log"))
    with (folder / "metrics.csv").open() as file:
        last = list(csv.DictReader(file))[-1]
    result = json.loads((folder / "result.json").read_text()) | cost
    result |= {"flags": flags, "folder": str(folder), "steps": int(last["steps"])}
    record.write_text(json.dumps(result))
    return result


def timed(command, log_file):
    """A command's wall time, and the peak memory of all its processes."""
    start, peak = time.monotonic(), 0
    with log_file.open("w") as log:
        process = psutil.Popen(command, stdout=log, stderr=log)
        while process.returncode is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(True)]))
                process.wait(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"wall_s": time.monotonic() - start, "peak_gb": peak / 1e9}


def each(results, key, form, scale=1):
    """One figure of every seed, for a table's cell."""
    return ", ".join(format(result[key] * scale, form) for result in results)


def print_table(header, rows):
    for cells in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, cells)), "|")
