"""Timing, peak memory and tables for the benchmarks."""

import itertools
import math
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_mb: float

    def __str__(self):
        taken = f"{1000 * self.seconds:.0f} ms" if self.seconds < 0.995 else f"{self.seconds:.1f} s"
        return f"{taken}, {self.peak_mb:.0f} MB"


def elapsed_s(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_s(call, repeats=7):
    """After one call to warm up."""
    call()
    return statistics.median(elapsed_s(call) for _ in range(repeats))


def process_cost(command, folder, most_s=math.inf):
    """From start to exit, with the most memory that it and its children held at once.

    None if it was stopped for taking over `most_s`.
    """
    with tempfile.TemporaryFile("w+") as printed:
        start, peak, family = time.perf_counter(), 0, []
        process = psutil.Popen(command, cwd=folder, stdout=printed, stderr=subprocess.STDOUT)
        for sample in itertools.takewhile(lambda _: process.poll() is None, itertools.count()):
            with suppress(psutil.NoSuchProcess):
                if sample % 20 == 0:
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            if time.perf_counter() - start > most_s:
                process.kill()
                process.wait()
                return None
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        printed.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{printed.read()}")
        return Cost(seconds, peak / 1e6)


def table(columns, rows):
    """Prints Markdown, a row as soon as it is measured."""
    print("| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
