"""Numbers and messages as the panels say them."""

import re

from ..optics import PhaseResult

FIELD_OF_FLAG = {
    "`phasescope calibrate --camera-side beyond` or `before`": "Camera is",
    "--channel": "Channel",
    "--count": "Count",
    "--flip-z": "Flip z",
    "--focus-um": "Focus at",
    "--na": "Objective NA",
    "--na-illumination": "Condenser NA",
    "--patterns": "Patterns",
    "--photons": "Photons",
    "--pixel-um": "Pixel at sample",
    "--resume": "Resume",
    "--wavelength-nm": "Wavelength",
    "--z-step-um": "z step",
    "--z-um": "z",
}
_FLAG = re.compile(rf"(?<![^\s(])({'|'.join(map(re.escape, FIELD_OF_FLAG))})(?![\w-])")


def in_fields(message: str) -> str:
    """Messages name the command line's flags; in the window they name its fields."""
    return _FLAG.sub(lambda flag: f"“{FIELD_OF_FLAG[flag[0]]}”", message)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.2g} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.3g} h"


def verdict(result: PhaseResult) -> str:
    """The method, how far to trust its result, and its notes."""
    facts = [f"Method: {result.method}"]
    if (explained := result.quality.get("explained")) is not None:
        facts.append(f"It explains {explained:.0%} of the contrast")
    if largest_um := result.quality.get("largest_feature_um"):
        facts.append(f"Features up to {largest_um:.0f} µm are reliable")
    return "\n".join([". ".join(facts) + ".", *result.notes])
