"""Models for the simulated SLM benches, trained on generated patterns (see docs/learning.md)."""

from pathlib import Path


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.safetensors"))}


def shipped_model_for(bench: str, photons: float = 1) -> str | None:
    """The name of the shipped model for a built-in bench at this level, if there is one."""
    name = f"{bench}-{photons:g}-photon{'' if photons == 1 else 's'}"
    return name if name in shipped_models() else None
