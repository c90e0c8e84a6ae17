"""What each make of camera calls its properties. `Gain` means another thing on each.

A make is a file in `devices/cameras/`, named as its Micro-Manager adapter. It has the keys of
`[camera.names]`, where a list offers names of which the first that exists is taken, and perhaps
`[properties]` to be set on connecting.
"""

import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..config.sections import CameraNames

MAKES = Path(__file__).parent.parent / "cameras"
PYTHON_CAMERA = "python"

_USUAL = {"temperature": "CCDTemperature", "set_point": "CCDTemperatureSetPoint"}
_LOOKS_LIKE_EM_GAIN = re.compile(r"(\b|_)em.?gain|multipli.*gain|^sensitivity$", re.IGNORECASE)


def read_make(adapter: str) -> tuple[dict[str, Any], dict[str, str]]:
    """Its names, and the properties to set."""
    path = MAKES / f"{adapter}.toml"
    make = tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    properties = make.pop("properties", {})
    return _USUAL | make, properties


def resolve_names(
    make: dict[str, Any], stated: CameraNames, present: Collection[str]
) -> CameraNames:
    """The bench file's names, which must exist, over those of the make that do."""
    names: dict[str, Any] = make | {
        "record": [name for name in make.get("record", ()) if name in present]
    }
    for key in ("em_gain", "em_switch", "output_port", "temperature", "set_point"):
        offered = make[key] if isinstance(make.get(key), list) else [make.get(key)]
        names[key] = next((name for name in offered if name in present), None)
    for key, value in stated.model_dump(exclude_none=True).items():
        named = () if key == "conventional_ports" else value if key == "record" else [value]
        for name in filter(None, named):
            if name not in present:
                raise RuntimeError(
                    f"it has no property {name!r}, which [camera.names] gives as {key}. "
                    f"It has: {', '.join(present)}"
                )
        names[key] = value or None
    suspects = [name for name in present if _LOOKS_LIKE_EM_GAIN.search(name)]
    if names["em_gain"] is None and stated.em_gain is None and suspects:
        raise RuntimeError(
            f"its property {suspects[0]!r} looks like EM gain, which cannot be guarded until it "
            f'is named. In [camera.names], write em_gain = "{suspects[0]}", or em_gain = "" if '
            "the camera has none"
        )
    return CameraNames(**names)
