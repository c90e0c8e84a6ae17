"""Which of a folder's images are planes, and of which stack, going by their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...optics import InputError
from .numbering import form, is_named_for_focus, is_unnumbered_first, without_z, z_in_names

_COUNTERS = {
    "position": re.compile(r"(?<![a-z])(?:position|pos|xy|p)[ _=-]?(\d+)"),
    "time": re.compile(r"(?<![a-z])(?:time|tp|t)[ _=-]?(\d+)"),
    "channel": re.compile(r"(?<![a-z])(?:channel|ch|c)[ _=-]?(\d+)"),
}
_NEVER_PLANES = {
    *("dark", "flat", "flatfield", "background", "bg", "blank", "ref", "reference", "mask"),
    *("thumb", "thumbnail", "preview", "overview", "screenshot"),
}
# A whole series may be named with one of these, but a file on its own is no plane.
_SELDOM_PLANES = {
    *("phase", "result", "figure", "fig", "plot", "montage", "projection", "max"),
    *("avg", "snap", "snapshot", "photo", "empty", "calibration", "scale", "scalebar"),
}
_PLACES = {
    *("focus", "infocus", "defocus", "focused", "infocused", "sharp", "best", "z", "zero", "plane"),
    *("first", "middle", "centre", "center", "last", "top", "bottom", "under", "over"),
}
NAME_IN_ORDER = (
    "the files of one stack in their order. If that order is alphabetical, as a shell's is, name "
    "them and their z backwards."
)


def _words(path: Path) -> set[str]:
    return {re.sub("(?<!u)s$", "", word) for word in re.findall("[a-z]+", path.stem.lower())}


def is_stray(path: Path) -> bool:
    return bool(_words(path) & {*_NEVER_PLANES, "phase"})


def says_it_is_no_plane(path: Path, planes: Sequence[Path] = ()) -> bool:
    """By a word that the `planes` do not have too."""
    shared = _words(planes[0]) if planes else set()
    return bool((_words(path) - shared) & (_NEVER_PLANES | _SELDOM_PLANES))


def may_belong(path: Path, planes: Sequence[Path]) -> bool:
    """Named unlike the planes, but for their sample or for a place among them."""
    is_copy = "copy" in _words(path) or path.stem.endswith(")")
    if is_copy and any(path.stem.startswith(f"{plane.stem} ") for plane in planes):
        return False
    akin = _words(path) & (_words(planes[0]) | _PLACES) or re.match(r"[-+]?\d", path.stem)
    return bool(akin) and not says_it_is_no_plane(path, planes)


def likely_planes(images: Sequence[Path]) -> list[Path]:
    """A word such as "dark" marks a stray image, unless it is in all the names."""
    named_phase = [file for file in images if is_stray(file) and not _words(file) & _NEVER_PLANES]
    kept = set(named_phase) if len(named_phase) > max(2, len(images) / 2) else set()
    likely = [file for file in images if file in kept or not is_stray(file)]
    return likely if len(likely) >= 2 or len(images) < 3 else list(images)


def choose_planes(folder: Path, images: Sequence[Path]) -> list[Path]:
    """The series of like names, without the references and snapshots that lie beside it."""
    series: dict[str, list[Path]] = defaultdict(list)
    for file in _without_previews(likely_planes(images) or images):
        series[form(file)].append(file)
    largest, *others = sorted(series.values(), key=len, reverse=True)
    alike = [files for files in (largest, *others) if len(files) > 1]
    if sum(map(len, alike)) <= len(series) - len(alike):
        return [file for files in series.values() for file in files]
    alike = [files for files in alike if files is largest or not _are_extras(files, largest)]
    if len(alike) > 1:
        examples = ", ".join(f"{len(s)} like {s[0].name}" for s in alike[:2])
        raise InputError(
            f"{folder} holds more than one series of images ({examples}). Give each its own "
            f"folder, or name {NAME_IN_ORDER}"
        )
    return largest


def _are_extras(files: list[Path], planes: list[Path]) -> bool:
    return len(files) == 2 < len(planes) and says_it_is_no_plane(files[0], planes)


def _without_previews(images: Sequence[Path]) -> list[Path]:
    """Cameras can save a JPEG beside each lossless frame."""
    lossy = {file for file in images if file.suffix.lower() in (".jpg", ".jpeg")}
    lossless = {file.with_suffix("") for file in images if file not in lossy}
    return [file for file in images if file not in lossy or file.with_suffix("") not in lossless]


def odd_plane(series: list[Path], others: list[Path], count: int | None) -> Path | None:
    """The one of the `others` that has a clear place in the series, given the user's `count`."""
    if count not in (None, len(series) + 1):
        return None
    if z_in_names(series):
        placed = [file for file in others if is_named_for_focus(file)]
        placed = [file for file in placed if z_in_names([*series, file])]
    else:
        # It may as well be an overview, so it takes the count to tell.
        placed = [file for file in others if count and is_unnumbered_first(file, series)]
    fits = len(placed) == 1 and len(split_by_counters([*series, *placed])) == 1
    return placed[0] if fits else None


def split_by_counters(files: Sequence[Path]) -> dict[tuple[int, ...], list[Path]]:
    """Group names such as `pos1_t003_z07` by (position, time, channel)."""
    groups: dict[tuple[int, ...], list[Path]] = defaultdict(list)
    for file in files:
        found = (pattern.search(without_z(file)) for pattern in _COUNTERS.values())
        groups[tuple(int(match[1]) if match else 0 for match in found)].append(file)
    # Where a counter is all that tells the files apart, it counts the planes.
    return dict(sorted(groups.items())) if len(groups) < len(files) else {(0, 0, 0): list(files)}
