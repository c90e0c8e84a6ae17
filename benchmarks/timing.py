"""Timing and tables for the benchmarks."""

import statistics
import time


def elapsed_s(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_s(call, repeats=7):
    """After one call to warm up."""
    call()
    return statistics.median(elapsed_s(call) for _ in range(repeats))


def table(columns, rows):
    """Prints Markdown, a row as soon as it is measured."""
    print("| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
