"""A bench file's text as a table, with the slips of typing and pasting named."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from ...optics import InputError

_HOW = (
    "Put text in straight quotes, Windows paths in single ones ('C:\\bench\\scope.cfg'), and "
    "decimals with a point and no unit."
)
_DENSITIES = re.compile(r"^[ \t]*(?:\w+\.)?densities\s*=\s*\[([^\]]*)", re.MULTILINE)


def read_table(path: Path) -> dict[str, Any]:
    try:
        # Web pages and word processors paste spaces that TOML does not take for spaces.
        text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        table = tomllib.loads(text)
    except UnicodeDecodeError:
        raise InputError(f"The bench file {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        line = lines[int(place[1]) - 1 if place else -1].strip()[:200]
        raise InputError(
            f"The bench file {path} is not valid TOML: {error}.\n  {line}\n{_remedy(line)}"
        ) from None
    _refuse_decimal_commas(re.sub("#.*", "", text), path)
    return table


def _remedy(line: str) -> str:
    code = line.partition("#")[0]
    if "FILL IN" in code:
        return "Put your value in place of FILL IN."
    if code.startswith("```"):
        return "Delete the lines of backticks."
    if odd := re.search(r"[^\t -~]", re.sub(r"\"[^\"]*\"|'[^']*'", "", code)):
        return f"It holds a {unicodedata.name(odd[0], 'control character').lower()}. {_HOW}"
    return _HOW


def _refuse_decimal_commas(text: str, path: Path) -> None:
    """[0, 0,5, 1] is valid TOML, in which a light filter would pass for the darkest."""
    for listed in _DENSITIES.findall(text):
        if re.search(r"\d,\s+\d", listed) and (
            pair := re.search(r"(?<![\d.])\d+,\d+(?![\d.])", listed)
        ):
            raise InputError(
                f"In the bench file {path}, {pair[0]} in densities may be one number or two. "
                "Write decimals with a point, and a space after each comma."
            )
