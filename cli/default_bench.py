"""A command that falls back on the simulator must not pass for one on the user's own bench."""

from pathlib import Path

OWN_BENCH = "bench.toml"


def own_bench_hint() -> str:
    """Empty unless the folder holds the bench file that `init` writes."""
    there = Path(OWN_BENCH).is_file()
    return f" For your own microscope, add --bench {OWN_BENCH}." if there else ""
