"""Reading a bench file, with messages that say where it is wrong and how to mend it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from ...optics import InputError
from .schema import FORMAT_VERSION, ROLES, BenchConfig
from .text import read_table

_BUILT_IN = Path(__file__).parent.parent / "benches"
MAX_FILE_BYTES = 1_000_000
_TYPE_NAMES = ("int", "float", "str")  # pydantic adds them to the place of a key of several types


def built_in_benches() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_bench(source: str | Path, overrides: Mapping[str, Any] | None = None) -> BenchConfig:
    """A bench file or a built-in bench, validated. No hardware is touched.

    `overrides` are laid over the file, section by section; None removes a section.
    """
    table = merged(_read(_locate(source)), overrides or {})
    try:
        return BenchConfig.model_validate(table)
    except ValidationError as error:
        faults = dict.fromkeys(_describe(fault) for fault in error.errors())
        listed = "".join(f"\n  {fault}." for fault in faults)
        raise InputError(f"The bench file {source} cannot be used:{listed}") from None


def lasting_name(source: str | Path) -> str:
    """What names the same bench from any folder."""
    return str(source if source in built_in_benches() else _locate(source).resolve())


def _locate(source: str | Path) -> Path:
    if isinstance(source, str) and source in built_in_benches():
        return _BUILT_IN / f"{source}.toml"
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(
            f"There is no bench file {source}. Give a TOML file (`phasescope init` writes one) "
            f"or a built-in bench: {', '.join(built_in_benches())}."
        )
    if path.suffix.casefold() == ".cfg":
        raise InputError(
            f"{source} is a Micro-Manager configuration. "
            f"Make a bench file from it with `phasescope init {source}`."
        )
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{source} is over 1 MB, which is too large for a bench file.")
    return path


def _read(path: Path) -> dict[str, Any]:
    table = read_table(path)
    version = table.get("version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"The bench file {path} has version {version}, and this phasescope reads up to "
            f"version {FORMAT_VERSION}. Upgrade phasescope."
        )
    table.setdefault("name", path.stem)
    _anchor_paths(table, path)
    if (base := table.pop("based_on", None)) is None:
        return table
    if base not in built_in_benches():
        raise InputError(
            f"In {path}, based_on must be a built-in bench: {', '.join(built_in_benches())}."
        )
    return merged(_read(_locate(base)), table)


def _anchor_paths(table: dict[str, Any], path: Path) -> None:
    """Paths in a bench file start from its folder, wherever the command is run."""
    folder, micro_manager = path.resolve().parent, table.get("micro_manager")
    for key in ("config", "adapter_folder"):
        if isinstance(micro_manager, dict) and isinstance(micro_manager.get(key), str):
            if re.search(r"[\0-\x1f]", micro_manager[key]):  # "C:\temp" holds a tab
                raise InputError(
                    f"In the bench file {path}, put [micro_manager] {key} in single quotes: "
                    "in double ones a backslash starts a code."
                )
            micro_manager[key] = folder / Path(micro_manager[key]).expanduser()
    for section in map(table.get, ROLES):
        if isinstance(section, dict) and ".py:" in str(section.get("driver")):
            section["driver"] = str(folder / str(section["driver"]))


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    table = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        table[key] = merged(base[key], value) if both_tables else value
    return table


def _describe(fault: Mapping[str, Any]) -> str:
    path = [part for part in fault["loc"] if isinstance(part, str) and part not in _TYPE_NAMES]
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"]).rstrip(".")
        return f"[{'.'.join(path)}]: {message}" if path else message
    *sections, key = path
    where = f"[{'.'.join(sections)}] " if sections else ""
    if fault["type"] == "extra_forbidden":
        return f"{where}{key} is unknown. {_suggestion(key, sections)}"
    if fault["type"] == "missing":
        if isinstance(fault["loc"][-1], int):
            return f"{where}{key} has too few numbers"
        return f"{where}needs the key {key}" if sections else f"the section [{key}] is missing"
    if fault["type"] in ("model_type", "dict_type"):
        return f"{key} must be a section, headed [{'.'.join(path)}]"
    return f"{where}{key} = {fault['input']!r}: {fault['msg'].replace('Input', 'it', 1)}"


def _suggestion(key: str, sections: list[str]) -> str:
    known = list(_model_at(sections).model_fields)
    homes = [f"[{name}]" for name, model in _sections() if key in model.model_fields]
    if homes:
        return f"It belongs in {' or '.join(homes)}"
    # Keys most often lose their unit, which leaves too little for a match by similarity.
    with_unit = [name for name in known if name.startswith(f"{key.casefold()}_")]
    nearest = with_unit or difflib.get_close_matches(key.casefold(), known, 1, cutoff=0.5)
    return f"The nearest name is {nearest[0]}" if nearest else f"Known here: {', '.join(known)}"


def _sections() -> Iterable[tuple[str, type[BaseModel]]]:
    for name in BenchConfig.model_fields:
        if (model := _model_at([name])) is not BenchConfig:
            yield name, model


def _model_at(sections: list[str]) -> type[BaseModel]:
    model: type[BaseModel] = BenchConfig
    for name in sections:
        if (field := model.model_fields.get(name)) is not None:
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, BaseModel):
                    model = kind
    return model
