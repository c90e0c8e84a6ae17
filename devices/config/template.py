"""Writing a first bench file. What cannot be known is left for the user, never guessed."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from ...optics import InputError
from .load import MAX_FILE_BYTES, load_bench

_EXAMPLES = Path(__file__).parent.parent / "examples"
_DENSITY_LABEL = re.compile(r"(ND|OD)[ _-]?\d|open|empty|clear", re.IGNORECASE)


@dataclass(frozen=True)
class Known:
    """What the user has already told us."""

    wavelength_nm: float | None = None
    na: float | None = None
    magnification: float | None = None
    camera_pixel_um: float | None = None
    z_limits_um: tuple[float, float] | None = None


@dataclass
class MicroManagerSetUp:
    """What a .cfg says. It is read as text, because loading it would start the hardware."""

    path: Path
    adapters: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    slots: dict[str, dict[int, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> MicroManagerSetUp:
        if path.suffix.casefold() == ".toml":
            raise InputError(f"{path} is not a Micro-Manager .cfg. To write it, add -o before it.")
        if not path.is_file() or path.stat().st_size > 10 * MAX_FILE_BYTES:
            raise InputError(f"There is no Micro-Manager configuration {path}.")
        found = cls(path.resolve())
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            match line.strip().split(","):
                case ["Device", label, adapter, _]:
                    found.adapters[label] = adapter
                case ["Property", "Core", role, label] if label in found.adapters:
                    found.roles[role] = label
                case ["Label", label, state, name] if state.isdecimal():
                    found.slots.setdefault(label, {})[int(state)] = name
        if not found.adapters:
            raise InputError(
                f"{path} lists no devices. Give the .cfg that Micro-Manager's Hardware "
                "Configuration Wizard saved."
            )
        return found

    def nd_wheel(self) -> tuple[str, list[str]] | None:
        """The wheel that has the most slots labelled like ND filters, and its slots' labels."""
        wheels = [(label, [s[n] for n in sorted(s)]) for label, s in self.slots.items()]

        def likeness(wheel: tuple[str, list[str]]) -> int:
            return sum(bool(_DENSITY_LABEL.match(name)) for name in wheel[1])

        return max((wheel for wheel in wheels if likeness(wheel) > 1), key=likeness, default=None)


def examples() -> list[str]:
    return sorted(path.stem for path in _EXAMPLES.glob("*.toml") if path.stem != "blank")


def write_bench_file(
    path: Path,
    *,
    micro_manager: Path | None = None,
    example: str | None = None,
    known: Known | None = None,
    overwrite: bool = False,
) -> str | None:
    """Returns what the user has still to fill in, or None if the file can be used as it is."""
    if path.suffix.casefold() != ".toml":
        raise InputError(f"A bench file's name ends in .toml, and {path} does not.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name with -o, or add --overwrite.")
    if example is None:
        text = _fill_blank(
            micro_manager and MicroManagerSetUp.read(micro_manager), known or Known()
        )
    elif micro_manager or known not in (None, Known()):
        raise InputError("An example is written as it is. Leave out the .cfg and the numbers.")
    elif example in examples():
        text = (_EXAMPLES / f"{example}.toml").read_text(encoding="utf-8")
    else:
        raise InputError(f"There is no example {example!r}. Use {' or '.join(examples())}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    try:
        load_bench(path)
    except InputError as unfinished:
        return str(unfinished).split("\n", 1)[-1]
    return None


def _fill_blank(set_up: MicroManagerSetUp | None, known: Known) -> str:
    engine = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    engine.globals["entry"] = _entry
    engine.filters["quoted"] = _quoted
    blank = (_EXAMPLES / "blank.toml").read_text(encoding="utf-8")
    return engine.from_string(blank).render(
        cfg=set_up, roles=set_up.roles if set_up else {}, **vars(known)
    )


def _entry(key: str, value: float | None) -> str:
    return f"# {key} = FILL IN" if value is None else f"{key} = {value:.10g}"


def _quoted(text: object) -> str:
    """A JSON string is a TOML string too."""
    return json.dumps(str(text), ensure_ascii=False)
