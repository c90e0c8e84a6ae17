"""What the numbers in a series' names say: the planes' order, and perhaps their z."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import mode
from string import ascii_lowercase

from ..units import to_um

_SIGNED = r"(?P<sign>[-+−]|(?<![a-y])(?:minus|plus|neg|m|p))?(?P<digits>\d+(?:[.,p]\d+)?)"
_UNIT = r"[ _]?(?P<unit>nm|[uµμ]m|mm|microns?)(?![a-z])"
_Z_PATTERNS = (
    re.compile(rf"(?<![a-z])(?:d?z|zpos|defocus)[ _]*=?[ _]*{_SIGNED}(?:{_UNIT})?"),
    re.compile(rf"{_SIGNED}{_UNIT}"),
)
_FRACTION = r"(?:[.,p]\d+)?"
# After a separator, a dash is not another one.
_SURE_MINUS = re.compile(r"(?:^|[_ =/])[-−](?!0\d)\d")
_IN_FOCUS = re.compile(
    r"(?!.*(?<![a-z])(under|over|out|off)(?![a-z])).*(?<![a-z])(in)?focus(ed)?(?![a-z])"
)
# A date with the time of day, or the time since 1970.
_CLOCK = re.compile(r"(?<!\d)(20\d\d(\D{0,4}\d\d){5}|1\d{9})")
_UNEVEN = 0.4


def without_z(file: Path) -> str:
    name = file.stem.lower()
    for pattern in _Z_PATTERNS:
        name = pattern.sub("#", name)
    return name


def form(file: Path) -> str:
    """The same for all the files of a series."""
    return re.sub(rf"[-+−]?\d+{_FRACTION}", "#", without_z(file)) + file.suffix.lower()[:4]


def are_one_series(files: Sequence[Path]) -> bool:
    return len({form(file) for file in files}) == 1


def z_in_names(files: Sequence[Path]) -> list[float] | None:
    """Each file's z in µm. None if the names hold none, or only count the planes (z00, z01...).

    Among planes on both sides of 0, one file that is named for focus is at 0.
    """
    if z_um := _stated_z(files):
        return z_um
    sharp = [i for i, file in enumerate(files) if is_named_for_focus(file)]
    z_um = _stated_z([file for i, file in enumerate(files) if i not in sharp])
    if len(sharp) != 1 or not z_um or 0 in z_um or not min(z_um) < 0 < max(z_um):
        return None
    z_um.insert(sharp[0], 0.0)
    return z_um


def is_named_for_focus(file: Path) -> bool:
    name = file.stem.lower()
    return bool(_IN_FOCUS.match(name)) and without_z(file) == name


def _stated_z(files: Sequence[Path]) -> list[float] | None:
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
    return sign * (to_um(_number(match["digits"]), match["unit"] or "um") or 0.0)


def _number(text: str) -> float:
    return float(re.sub("[,p]", ".", text).replace("−", "-"))


def _is_ambiguous(matches: Sequence[re.Match[str]]) -> bool:
    if all(match["sign"] == "-" and "=" not in match[0] for match in matches):
        # The dash may be a separator.
        return not all(_SURE_MINUS.match(m.string, max(0, m.start("sign") - 1)) for m in matches)
    if any(match["unit"] or match["sign"] or not match["digits"].isdigit() for match in matches):
        return False
    # A counter is still one when some of its files are gone.
    padded = any(re.match(r"0\d", match["digits"]) and "=" not in match[0] for match in matches)
    steps = _steps(sorted(int(match["digits"]) for match in matches))
    stated = all("=" in match[0] for match in matches)
    return padded or steps.count(1) > (len(steps) - 1 if stated else len(steps) / 2)


def is_unnumbered_first(file: Path, series: Sequence[Path]) -> bool:
    """As programs number repeats: `cell.tif`, then `cell_1.tif` or `cell (2).tif`."""
    repeat = re.compile(rf"{re.escape(file.stem)}[ _(-]*(\d+)\)?{re.escape(file.suffix)}")
    counts = [int(match[1]) for other in series if (match := repeat.fullmatch(other.name))]
    return len(counts) == len(series) and min(counts, default=0) in (1, 2)


def show_an_order(files: Sequence[Path]) -> bool:
    """Numbers do, and so do a, b, c and I0, Iz; under, focus, over do not."""
    if are_one_series(files) or is_unnumbered_first(files[0], files[1:]):
        return True
    stems = [file.stem.lower() for file in files]
    shared = sum(1 for _ in takewhile(lambda at: len(set(at)) == 1, zip(*stems, strict=False)))
    tails = [stem[shared:] for stem in stems]
    if all(tail[:1].isdigit() for tail in tails):
        return True
    letters = "".join(sorted(tails))
    return len(letters) == len(files) and (len(files) == 2 or letters in ascii_lowercase)


def break_in_numbering(files: Sequence[Path]) -> Path | None:
    """The first file, in their order, at which a counter or a position skips or starts again."""
    if z_um := z_in_names(files):
        return _first_uneven(files, z_um)
    numbers = zip(*(parts[1::2] for parts in _split_at_numbers(files)), strict=False)
    fields = [[float(value) for value in field] for field in numbers if len(set(field)) > 1]
    if not fields or not all(_first_uneven(files, field) for field in fields):
        return None
    # Numbers with no usual step, such as the time of day, say nothing about the spacing.
    steps = _steps(last := fields[-1])
    mostly_even = steps.count(mode(steps)) > len(steps) / 2 and not _CLOCK.search(files[0].stem)
    regular = abs(mode(steps)) == 1 or mostly_even
    return _first_uneven(files, last) if regular or min(last) < 0 else None


def _first_uneven(files: Sequence[Path], values: Sequence[float]) -> Path | None:
    steps = _steps(values)
    usual = mode(steps)
    odd = (
        f for f, s in zip(files[1:], steps, strict=True) if abs(s - usual) > _UNEVEN * abs(usual)
    )
    return next(odd, None)


def _steps(values: Sequence[float]) -> list[float]:
    return [round(after - before, 6) for before, after in pairwise(values)]


def natural_order(files: Sequence[Path]) -> list[Path]:
    """2 comes before 10, and -8 before -2 where the dashes can only be signs."""
    return [file for _, file in sorted(zip(_split_at_numbers(files), files, strict=True))]


def _split_at_numbers(files: Sequence[Path]) -> list[list[str | float]]:
    """Each name as text, number, text and so on."""
    # The number may be the folder's, as in `z10/image.tif`.
    alone = len({file.parent for file in files}) == 1
    texts = [(f.stem if alone else f"{f.parent.as_posix()}/{f.stem}").lower() for f in files]
    dashes = {len(re.findall(r"[-−]\d", text)) for text in texts}
    sign = "[-+−]?" if len(dashes) > 1 else r"(?:\+|(?<![^_ =/])[-−](?!0\d))?"
    if _dashes_lead_a_counter(texts):
        sign = ""
    number = re.compile(rf"({sign}\d+{_FRACTION if _has_decimals(texts) else ''})")
    return [
        [_number(part) if i % 2 else part for i, part in enumerate(number.split(text))]
        for text in texts
    ]


def _dashes_lead_a_counter(texts: Sequence[str]) -> bool:
    """As in `cell -1`, `cell -2` and so on."""
    counts = sorted(int(match[1]) for text in texts if (match := re.search(r"-(\d+)$", text)))
    return counts == list(range(1, len(texts) + 1))


def _has_decimals(texts: Sequence[str]) -> bool:
    """Not where `cell1.9` goes on to `cell1.10`, or `s1p9` to `s1p11` and `s1p13`."""
    for field in zip(*(re.findall(r"\d[.,p](\d+)", text) for text in texts), strict=False):
        counts_evenly = len(field) > 3 and len(set(_steps(sorted(map(int, field))))) == 1
        ends_in_zero = any(len(digits) > 1 and digits[-1] == "0" for digits in field)
        if len(set(map(len, field))) > 1 and (counts_evenly or ends_in_zero):
            return False
    return True


def is_alphabetical(files: list[Path]) -> bool:
    """As a shell lists them, in the C locale or another: 1, 10, 2. Any other order was typed."""
    keys = (str, lambda file: "".join(filter(str.isalnum, str(file).lower())))
    return any(files == sorted(files, key=key) for key in keys)
