"""Lengths, as files and people spell them."""

UM_PER_UNIT = {
    # The micro sign, Greek mu, ImageJ's escape for it, and what is left of it from a legacy file.
    **dict.fromkeys(("um", "µm", "μm", r"\u00b5m", "\ufffdm", "micron", "micrometer"), 1.0),
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}


def to_um(value: float | str | None, unit: str | None) -> float | None:
    """None if either is missing, or if the unit is not a length (such as "pixel")."""
    factor = UM_PER_UNIT.get((unit or "").lower().replace("metre", "meter").removesuffix("s"))
    if value is None or factor is None:
        return None
    return float(f"{float(value) * factor:.12g}")  # 2e-6 m is 2 µm, not 1.9999999999999998
