"""Carrying on with a run: only under the plan and on the bench that it began with."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...devices import Bench
from ...optics import InputError, Progress
from ...storage import RunHeader, RunWriter, plain_json, verify_run
from ...storage.sweep import SweepRun
from ..engine import Engine
from .pattern_folder import scan_folder
from .plan import SweepPlan
from .recovery import persist

MAX_LISTED = 5
SECTIONS = ("optics", "slm", "attenuator", "simulator")
# These may be mended between two nights without changing what a frame shows.
HARMLESS = {
    "baud",
    "direction",
    "max_em_gain",
    "port",
    "realtime",
    "screen",
    "settle_ms",
    "timeout_s",
}


def recorded_bench(path: str | Path) -> str:
    """The built-in name or the file of the bench on which a sweep began."""
    bench = SweepRun(path).run.header.bench
    source = bench["source"] or bench["name"]
    if Path(source).is_absolute() and not Path(source).is_file():
        raise InputError(
            f"The sweep began with the bench file {source}, which is no longer there. "
            "Give its new place with --bench."
        )
    return source


def bench_settings(bench: Bench, progress: Progress) -> dict[str, Any]:
    return plain_json(persist(Engine(bench, progress), bench.settings))


def refuse_changes(header: RunHeader, plan: SweepPlan, bench: Bench, progress: Progress) -> None:
    changes = [*_bench_changes(header.bench, bench_settings(bench, progress))]
    changes += _plan_changes(header, plan)
    if not changes and plan.patterns is not None:
        changes += _pattern_changes(header.plan, Path(plan.patterns), progress)
    if changes:
        more = [f"and {len(changes) - MAX_LISTED:,} more"] if len(changes) > MAX_LISTED else []
        raise InputError(
            f"The sweep cannot be resumed, because {'; '.join(changes[:MAX_LISTED] + more)}. "
            "Resume it as it began (--resume alone does that), or start a run with another name."
        )


def withdraw_damaged(writer: RunWriter, progress: Progress) -> int:
    """Frees the slots of images that no longer match the journal, and returns how many."""
    found = verify_run(writer.path, progress)
    for t, level, _ in found.damaged:
        writer.withdraw("damaged", t, level)
    for group, index in found.damaged_images:
        writer.withdraw_image("damaged", group, index)
    return len(found.damaged) + len(found.damaged_images)


def _plan_changes(header: RunHeader, plan: SweepPlan) -> Iterator[str]:
    stored = header.plan
    if plan.patterns is not None and stored["patterns"] is None:
        yield f"its patterns were generated, and are now from {plan.patterns}"
    for name, then, now in (
        ("count", stored["count"], plan.count),
        ("list of photons", stored["photons"], plan.photons and list(plan.photons)),
        ("seed", stored["seed"], plan.seed),
        ("sample", header.sample, plan.sample or None),
        ("note", header.notes, plan.notes or None),
    ):
        if now is not None and now != then:
            yield f"the {name} was {then!r} and is now {now!r}"


def _pattern_changes(stored: dict[str, Any], folder: Path, progress: Progress) -> Iterator[str]:
    count = None if stored["every_image"] else stored["count"]
    found = scan_folder(folder, tuple(stored["pattern_shape"]), count, progress)
    then = dict(zip(stored["files"], stored["checksums"], strict=True))
    now = dict(zip(found.files, found.checksums, strict=True))
    for name in then | now:
        if then.get(name) != now.get(name):
            change = "is new" if name not in then else "has changed" if name in now else "is gone"
            yield f"the pattern {name} {change}"


def _bench_changes(then: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    was, is_now = (dict(_leaves(_what_matters(settings))) for settings in (then, now))
    # A key that only one side has came or went with a release.
    changed = [key for key in was if key in is_now and was[key] != is_now[key]]
    # Two real benches differ even if built alike. A simulated one is what its file says.
    if then["name"] != now["name"] and (changed or not then["simulated"]):
        yield f"the bench was {then['name']} and is now {now['name']}"
    for key in changed:
        yield f"the bench's {key} was {was[key]} and is now {is_now[key]}"


def _what_matters(settings: dict[str, Any]) -> dict[str, Any]:
    """Of the bench file, and of the camera as it stands, since the window can change that."""
    config, camera = settings["config"], settings["camera"]
    as_it_stands = {
        "roi": camera["roi"],
        "binning": camera["binning"],
        "output_port": camera["port"],
    }
    return {name: config[name] for name in SECTIONS} | {"camera": config["camera"] | as_it_stands}


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if key in HARMLESS:
            continue
        if isinstance(value, dict):
            yield prefix + key, "there"
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
