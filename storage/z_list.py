"""Lists of z positions, as people type them and as spreadsheets save them."""

import csv
import json
import math
import re
import unicodedata
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ..optics import InputError
from .errors import reading
from .sources.numbering import are_one_series, natural_order, z_in_names
from .units import to_um

MAX_BYTES = 1_000_000
EXAMPLE = 'Give µm as "-8,-2,0,2,8", or as a text or CSV file with one number a line.'
_UNIT = r"nm|[uµμ\ufffd]m|mm|cm|m|microns?|(?:micro|nano|milli)?met(?:er|re)s?"
_NUMBER = re.compile(rf"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?({_UNIT})?", re.ASCII)
_Z_LABEL = re.compile(
    r"(?<![a-z])(d?z|zpos\w*|defocus|focus|position ?z)(?![a-z]|[ _-]?(score|metric|measure))"
)
_FILE_NAME = re.compile(r".*\.[a-z]\w{2,3}")
_COUNTER_LABEL = re.compile(r"index|idx|slice|plane|number|step|(?<![a-z])(no|nr)(?![a-z])|#")
_UNIT_IN_LABEL = re.compile(rf"(?<![a-z])({_UNIT})(?![a-z])")
_TIDY = str.maketrans("−–—", "---", "\u200b\ufeff\x1a`")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def numbers(self) -> list[str]:
        return [cell for cell in self.cells if _NUMBER.fullmatch(cell)]


def read_z_list(given: str | Path) -> tuple[float, ...]:
    """Positions in µm, from the name of a file or from the list itself."""
    path = Path(given)
    if not (isinstance(given, Path) or re.search(r"\.[a-zA-Z]{2,5}$", given) or _is_file(path)):
        return parse_z_list(given)
    with reading(path), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    text = content.decode(json.detect_encoding(content), "replace")
    if len(content) > MAX_BYTES or "\0" in text:
        raise InputError(f"{path} is not a short text file. Save the z list as CSV or plain text.")
    return parse_z_list(text, str(path))


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a long typed list is too long for a name
        return False


def parse_z_list(text: str, origin: str = "the z list") -> tuple[float, ...]:
    """One row or one column of numbers. In a wider table, the column must be headed z."""
    try:
        tidy = unicodedata.normalize("NFKC", text).translate(_TIDY).lower()
        label, cells = _z_cells(_rows(tidy))
        _refuse_thousands(cells)
        return _positions_um(label, cells)
    except (ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {origin}: {error}. {EXAMPLE}") from None


def _rows(text: str) -> list[Row]:
    # As code has it: z_um = [-8, 0, 8];
    text = re.sub(r"\Az(?:_(\w+))? *[=:] *(?=[\[(\d+-])", r"z \1\n", text)
    # As a spreadsheet may write a negative number: (2.5)
    text = re.sub(r"\((\d+(?:[.,]\d+)?)\)", r"-\1", text)
    text = re.sub(r"\];|[\[\](){}]", " ", text)
    lines = {
        number: line.strip(" ")
        for number, line in enumerate(text.splitlines(), 1)
        if re.search(r"""[^\s,;"']""", line) and not re.match(r'"?sep=', line)
    }
    separator = _separator(list(lines.values()))
    return [Row(number, _cells(line, separator)) for number, line in lines.items()]


def _separator(lines: list[str]) -> str:
    """Empty for spaces. A comma may be a decimal mark instead."""
    data = [line for line in lines if re.search(r"(^|[\t;,|])[ \"']*[-+]?[.,]?\d", line)] or lines
    for mark in "\t;|":
        if any(mark in line.strip() for line in data):
            return mark
    unquoted = [re.sub(r'"[^"]*"', "?", line).strip() for line in data]
    if not any("," in line for line in unquoted):
        return ""
    words = [word for line in unquoted for word in re.sub(rf" ({_UNIT})\b", "", line).split()]
    heading = re.sub(rf", ?({_UNIT})$", "", "".join(lines[: lines.index(data[0])][-1:]))
    has_columns = "," in heading and _Z_LABEL.search(heading)
    if has_columns or len(words) == 1 or not all(map(_NUMBER.fullmatch, words)):
        return ","
    two_headings = "," in heading and all("," in word for word in words)
    counted = _counts_rows([word.partition(",")[0] for word in words])
    if (two_headings or counted) and len(words) == len(data):
        raise ValueError(
            f"{data[0]!r} may be two columns or a number with a decimal comma; use decimal "
            "points, or head the right column z"
        )
    return ""


def _cells(line: str, separator: str) -> list[str]:
    if not separator:
        line, separator = re.sub(rf"\s+(?!\s|(in )?({_UNIT})\b|/)", "\t", line.strip()), "\t"
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [re.sub(r"^([-+]) ", r"\1", cell.strip(" \t\"'=")) for cell in cells]


def _z_cells(rows: list[Row]) -> tuple[str, list[tuple[int, str]]]:
    """The text that may name the unit, and each position's line and text."""
    across = [row for row in rows if _is_labelled_row(row)]
    if len(across) == 1:
        line, (label, *cells) = across[0].line, _filled(across[0].cells)
        return label, [(line, cell) for cell in cells]
    first = _first_data_row(rows)
    heading = _heading(rows[:first])
    data = [r for r in rows[first:] if not _is_comment(r) and r.cells != heading]
    if len(data) == 1:
        return " ".join(heading), [(data[0].line, cell) for cell in _filled(data[0].cells)]
    return _z_column(heading, data)


def _first_data_row(rows: list[Row]) -> int:
    starts = [i for i, row in enumerate(rows) if _is_data(row)]
    if not starts:
        raise ValueError("it holds no numbers" if len(rows) != 1 else _first_word(rows[0]))
    # One number above a z heading is part of the title, such as a date.
    headed = (i for i in starts[:2] if i and any(map(_Z_LABEL.search, rows[i - 1].cells)))
    return next((i for i in headed if i == starts[0] or not _is_comment(rows[i - 1])), starts[0])


def _heading(above: list[Row]) -> list[str]:
    """The row just above the numbers. Units may have a row of their own."""
    if len(above) < 2 or not any(map(_Z_LABEL.search, above[-2].cells)):
        return above[-1].cells if above else []
    names, below = above[-2].cells, above[-1].cells
    are_short = len(names) == len(below) > 1 and max(map(len, below)) <= 2
    if any(re.fullmatch(_UNIT, cell) for cell in below) or (are_short and "z" not in below):
        return [" ".join(parts) for parts in zip_longest(names, below, fillvalue="")]
    spoilt_number = re.search(r"\d|^(nan|inf|n/?a|#\S+)$", below[-1])
    if spoilt_number and len(names) == 1 and not _Z_LABEL.search(" ".join(below)):
        raise ValueError(f"on line {above[-1].line}, {_first_word(above[-1])}")
    return below


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "%"))


def _filled(cells: list[str]) -> list[str]:
    """Without the empty cells at either end. One in the middle is a lost number, and stays."""
    places = [i for i, cell in enumerate(cells) if cell]
    return cells[places[0] : places[-1] + 1] if places else []


def _is_labelled_row(row: Row) -> bool:
    label, *rest = _filled(row.cells) or [""]
    return bool(_Z_LABEL.search(label)) and len(row.numbers) == len(rest) > 1


def _is_data(row: Row) -> bool:
    """A title may hold a number, but it also holds more words than a file's name."""
    if re.match(r"[-+]\d|[\d.,]+-$", row.cells[0]):  # also when mistyped, so that it is reported
        return True
    words = len(_filled(row.cells)) - len(row.numbers)
    named = any(re.search(r"\.\w{3,4}$", cell) for cell in row.cells if cell not in row.numbers)
    starts_with_number = bool(row.numbers) and _filled(row.cells)[0] == row.numbers[0]
    return bool(row.numbers) and (words == 0 or named or starts_with_number)


def _first_word(row: Row) -> str:
    word = next((cell for cell in row.cells if cell and cell not in row.numbers), "")
    return f"{word[:40]!r} is not a number"


def _z_column(heading: list[str], data: list[Row]) -> tuple[str, list[tuple[int, str]]]:
    width = max((len(row.cells) for row in data), default=0)
    columns = [[(row.cells + [""] * width)[i] for row in data] for i in range(width)]
    numeric = [i for i, column in enumerate(columns) if any(map(_NUMBER.fullmatch, column))]
    labels = (heading + [""] * width)[:width]
    for narrower in (
        lambda i: _Z_LABEL.search(labels[i]),
        lambda i: not _COUNTER_LABEL.search(labels[i]),
        lambda i: not _counts_rows(columns[i]),
    ):
        numeric = list(filter(narrower, numeric)) or numeric
    if len(numeric) != 1:
        raise ValueError(f"it has {len(numeric)} columns of numbers; head only the right one z")
    for i in set(range(width)) - set(numeric):
        _refuse_other_order(labels[i], columns[i])
    alone = sum(map(any, columns)) == 1
    label = " ".join(heading) if alone else labels[numeric[0]]
    return label, [(row.line, cell) for row, cell in zip(data, columns[numeric[0]], strict=True)]


def _refuse_other_order(label: str, cells: list[str]) -> None:
    """z goes to the planes row by row, so a column that names them must not say otherwise."""
    if all(map(_FILE_NAME.fullmatch, cells)):
        files = [Path(cell.replace("\\", "/")) for cell in cells]
        if z_um := z_in_names(files):
            in_order = z_um == sorted(z_um)
        else:
            in_order = not are_one_series(files) or natural_order(files) == files
    else:
        counts = _COUNTER_LABEL.search(label) and _counts_rows(sorted(cells, key=_by_value))
        in_order = not counts or _counts_rows(cells)
    if not in_order:
        raise ValueError(
            f"its rows are not in the planes' order ({', '.join(cells[:4])}...); sort them, 2 "
            "before 10, or remove that column"
        )


def _by_value(count: str) -> tuple[int, str]:
    return len(count), count


def _counts_rows(cells: list[str]) -> bool:
    return cells in ([str(i) for i in range(start, start + len(cells))] for start in (0, 1))


def _refuse_thousands(cells: list[tuple[int, str]]) -> None:
    with_comma = [(line, cell) for line, cell in cells if "," in cell]
    if with_comma and (with_point := [cell for _, cell in cells if "." in cell]):
        raise ValueError(
            f"{with_comma[0][1]!r} has a comma and {with_point[0]!r} a point; use one decimal "
            "mark, and none for thousands"
        )
    if with_comma and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}\D*", c) for _, c in with_comma):
        line, cell = with_comma[0]
        raise ValueError(f"on line {line}, the comma in {cell!r} may mark decimals or thousands")


def _positions_um(label: str, cells: list[tuple[int, str]]) -> tuple[float, ...]:
    matches = []
    for line, cell in cells:
        match = _NUMBER.fullmatch(cell)
        if not match or not math.isfinite(float(match[1].replace(",", ".")) * 1e6):
            fault = f"{cell[:40]!r} is not a number" if cell else "a number is missing"
            raise ValueError(f"on line {line}, {fault}")
        matches.append(match)
    if not matches:
        raise ValueError("it holds no numbers")
    units = {match[2] for match in matches if match[2]}
    # "-2, 0, 2 mm" is all in millimetres.
    stated = units.pop() if len(units) == 1 else next(iter(_UNIT_IN_LABEL.findall(label)), "um")
    return tuple(to_um(m[1].replace(",", "."), m[2] or stated) or 0.0 for m in matches)
