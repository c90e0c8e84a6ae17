"""What the names of a folder's images say: which are planes, their order, and perhaps their z."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import mode
from string import ascii_lowercase

from natsort import natsorted, ns

from ...optics import InputError
from ..units import to_um

_SIGNED = r"(?P<sign>[-+−]|(?<![a-y])(?:minus|plus|neg|m|p))?(?P<digits>\d+(?:[.,p]\d+)?)"
_UNIT = r"[ _]?(?P<unit>nm|[uµμ]m|mm|microns?)(?![a-z])"
_Z_PATTERNS = (
    re.compile(rf"(?<![a-z])(?:d?z|zpos|defocus)[ _]*=?[ _]*{_SIGNED}(?:{_UNIT})?"),
    re.compile(rf"{_SIGNED}{_UNIT}"),
)
_NUMBER = re.compile(r"[-+−]?\d+(?:\.\d+)?")
_COUNTERS = {
    "position": re.compile(r"(?<![a-z])(?:position|pos|xy|p)[ _=-]?(\d+)"),
    "time": re.compile(r"(?<![a-z])(?:time|tp|t)[ _=-]?(\d+)"),
    "channel": re.compile(r"(?<![a-z])(?:channel|ch|c)[ _=-]?(\d+)"),
}
_NOT_A_PLANE = re.compile(
    r"(?<![a-z])(darks?|flats?|flatfield|background|bg|blank|ref|reference|thumb|thumbnail"
    r"|preview|overview|screenshot|phase|mask)(?![a-z])"
)
NAME_IN_ORDER = (
    "the files of one stack in their order. If that order is alphabetical, as a shell's is, name "
    "them and their z backwards."
)


def is_stray(path: Path) -> bool:
    return bool(_NOT_A_PLANE.search(path.stem.lower()))


def likely_planes(images: Sequence[Path]) -> list[Path]:
    """A word such as "dark" marks a stray image, unless it is in all the names."""
    likely = [file for file in images if not is_stray(file)]
    return likely if len(likely) >= 2 or len(images) < 3 else list(images)


def are_one_series(files: Sequence[Path]) -> bool:
    return len({_form(file) for file in files}) == 1


def choose_planes(folder: Path, images: Sequence[Path]) -> list[Path]:
    """The series of like names, without the references and snapshots that lie beside it."""
    series: dict[str, list[Path]] = defaultdict(list)
    for file in likely_planes(images) or images:
        series[_form(file)].append(file)
    largest, *others = sorted(series.values(), key=len, reverse=True)
    alike = [files for files in (largest, *others) if len(files) > 1]
    if sum(map(len, alike)) <= len(series) - len(alike):
        return [file for files in series.values() for file in files]
    if len(alike) > 1:
        examples = ", ".join(f"{len(s)} like {s[0].name}" for s in (largest, others[0]))
        raise InputError(
            f"{folder} holds more than one series of images ({examples}). Give each its own "
            f"folder, or name {NAME_IN_ORDER}"
        )
    return largest


def _without_z(file: Path) -> str:
    name = file.stem.lower()
    for pattern in _Z_PATTERNS:
        name = pattern.sub("#", name)
    return name


def _form(file: Path) -> str:
    return _NUMBER.sub("#", _without_z(file)) + file.suffix.lower()[:4]


def split_by_counters(files: Sequence[Path]) -> dict[tuple[int, ...], list[Path]]:
    """Group names such as `pos1_t003_z07` by (position, time, channel)."""
    groups: dict[tuple[int, ...], list[Path]] = defaultdict(list)
    for file in files:
        found = (pattern.search(_without_z(file)) for pattern in _COUNTERS.values())
        groups[tuple(int(match[1]) if match else 0 for match in found)].append(file)
    # Where a counter is all that tells the files apart, it counts the planes.
    return dict(sorted(groups.items())) if len(groups) < len(files) else {(0, 0, 0): list(files)}


def z_in_names(files: Sequence[Path]) -> list[float] | None:
    """Each file's z in µm. None if the names hold none, or only count the planes (z00, z01...)."""
    for pattern in _Z_PATTERNS:
        found = [list(pattern.finditer(file.stem.lower())) for file in files]
        # The wavelength may stand in the names too; z is the length that varies.
        for matches in zip(*found, strict=False):
            z_um = [_z_um(match) for match in matches]
            if len(set(z_um)) > 1:
                return None if _is_ambiguous(matches) else z_um
    return None


def _z_um(match: re.Match[str]) -> float:
    sign = -1 if match["sign"] in ("-", "−", "m", "minus", "neg") else 1
    return sign * (to_um(re.sub("[,p]", ".", match["digits"]), match["unit"] or "um") or 0.0)


def _is_ambiguous(matches: Sequence[re.Match[str]]) -> bool:
    if all(match["sign"] == "-" and "=" not in match[0] for match in matches):
        return True  # the dash may be a separator
    if any(match["unit"] or match["sign"] or not match["digits"].isdigit() for match in matches):
        return False
    counts = sorted(int(match["digits"]) for match in matches)
    # Zeros in front mark a counter even when some of its files are gone.
    padded = any(re.match(r"0\d", match["digits"]) and "=" not in match[0] for match in matches)
    return padded or counts == list(range(counts[0], counts[0] + len(counts)))


def show_an_order(files: Sequence[Path]) -> bool:
    """Numbers do, and so do a, b, c and I0, Iz; under, focus, over do not."""
    stems = [file.stem.lower() for file in files]
    shared = sum(1 for _ in takewhile(lambda at: len(set(at)) == 1, zip(*stems, strict=False)))
    tails = [stem[shared:] for stem in stems]
    if are_one_series(files) or all(tail[:1].isdigit() for tail in tails):
        return True
    letters = "".join(sorted(tails))
    return len(letters) == len(files) and (len(files) == 2 or letters in ascii_lowercase)


def break_in_numbering(files: Sequence[Path]) -> Path | None:
    """The first file, in natural order, at which the counter skips a number or starts again."""
    fields = zip(*(re.findall(r"\d+", file.stem) for file in files), strict=False)
    counter = next((field for field in reversed(list(fields)) if len(set(field)) > 1), ())
    steps = [int(after) - int(before) for before, after in pairwise(counter)]
    if not steps or abs(usual := mode(steps)) != 1:
        return None
    return next((file for file, step in zip(files[1:], steps, strict=True) if step != usual), None)


def natural_order(files: Sequence[Path]) -> list[Path]:
    """2 comes before 10, and -8 before -2 where the dashes can only be signs."""
    dashes = {len(re.findall(r"-\d", _with_folder(file))) for file in files}
    numbers = ns.REAL | ns.NOEXP if len(dashes) > 1 else ns.FLOAT | ns.NOEXP
    return natsorted(files, key=_with_folder, alg=numbers | ns.IGNORECASE)


def is_alphabetical(files: list[Path]) -> bool:
    """As a shell lists them, in the C locale or another: 1, 10, 2. Any other order was typed."""
    keys = (str, lambda file: "".join(filter(str.isalnum, str(file).lower())))
    return any(files == sorted(files, key=key) for key in keys)


def _with_folder(file: Path) -> str:
    """The number may be the folder's, as in `z10/image.tif`."""
    return f"{file.parent}/{file.stem}"
