"""A trained network with all that it needs to turn a raw frame into phase."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ...optics import Calibration, InputError, PhaseResult, choose_device, full_gpu_in_words
from ...optics.record import Record
from ...storage.errors import reading
from .design import Design
from .gerchberg_saxton import Baselines
from .setting import Setting
from .shipped import shipped_models
from .tensor_file import Tensors, read_tensors, under_prefix, with_prefix, write_tensors

SIMULATED = "The model was trained on a simulated bench."
_BATCH_PIXELS = 2**17

Shift = tuple[float, float]


class ModelCard(Record):
    """What a model file says of itself. `training` is for people to read.

    `negated` says that the setting has the other sign than the weights were trained with.
    """

    design: Design
    setting: Setting
    training: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    negated: bool = False


def fingerprint(pattern: NDArray[np.uint8]) -> int:
    return zlib.crc32(pattern.tobytes())


class PhaseModel:
    """Call it on a frame of raw camera counts. `seen` has its training patterns' fingerprints."""

    def __init__(self, card: ModelCard, device: torch.device, name: str = "") -> None:
        self.card, self.device, self.name = card, device, name
        setting, step = card.setting, card.design.grid_step
        light = setting.light(step)
        as_trained = setting.with_other_sign().light(step) if card.negated else light
        self.network = card.design.build(as_trained)
        self.network.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]
        self.light, self.baselines = light.to(device), Baselines().to(device)
        self._as_trained, self._sign = as_trained.to(device), -1 if card.negated else 1
        self.seen: set[int] = set()

    @property
    def method(self) -> str:
        return self.card.design.method

    @property
    def photons(self) -> float:
        return self.card.setting.photons

    @property
    def em_gain(self) -> float:
        return self.card.setting.em_gain

    @property
    def calibration(self) -> Calibration:
        return self.card.setting.calibration

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.card.setting.geometry.camera_shape

    @property
    def object_shape(self) -> tuple[int, int]:
        return self.card.setting.geometry.object_shape

    @property
    def batch_size(self) -> int:
        """How many frames to solve at once. A small frame alone is mostly overhead."""
        return max(1, _BATCH_PIXELS // math.prod(self.object_shape))

    @property
    def notes(self) -> tuple[str, ...]:
        simulated = (SIMULATED,) if self.card.training.get("simulated") else ()
        return *self.calibration.notes, *simulated

    def __call__(self, frame: ArrayLike, shift_px: Shift = (0.0, 0.0)) -> PhaseResult:
        """`shift_px` is the image's drift (y, x) since calibration, in camera pixels."""
        return self.solve([frame], [shift_px])[0]

    @full_gpu_in_words()
    @torch.inference_mode()
    def solve(self, frames: Sequence[ArrayLike], shifts_px: Sequence[Shift]) -> list[PhaseResult]:
        """Several frames at once, as suits up to `batch_size` of them."""
        counts = [np.asarray(frame) for frame in frames]
        levels = [self.card.setting.check_frame(frame) for frame in counts]
        moduli = [self.light.modulus(*both) for both in zip(counts, shifts_px, strict=True)]
        phases = self.phases(torch.stack(moduli)).cpu().numpy()
        return list(map(self._result, phases, shifts_px, levels, strict=True))

    def _result(self, phase: NDArray[np.float32], shift_px: Shift, level: float) -> PhaseResult:
        geometry = self.card.setting.geometry
        return PhaseResult(
            phase,
            np.zeros_like(phase),
            geometry.pixel_um,
            geometry.wavelength_um,
            self.method,
            parameters={"model": self.name, "photons": self.photons, "shift_px": list(shift_px)},
            quality={"photons_in_frame": level},
            notes=self.notes,
        )

    @torch.no_grad()
    def phases(self, moduli: torch.Tensor) -> torch.Tensor:
        """Within the SLM's range, which is all that the network has seen."""
        return (self._sign * self.network(self._as_trained, moduli)).clamp(*self.light.phase_limits)

    @torch.no_grad()
    def comparisons(self, moduli: torch.Tensor) -> dict[str, torch.Tensor]:
        """The classical baselines and the network's partial results, by name."""
        light = self._as_trained
        outputs = self.baselines(light, moduli) | self.network.parts(light, moduli)
        return {name: self._sign * output for name, output in outputs.items()}

    def for_calibration(self, calibration: Calibration) -> PhaseModel:
        """The same network for another night on the same bench, at the model's EM gain."""
        return self.for_setting(self.card.setting.replace(calibration=calibration))

    def for_setting(self, setting: Setting) -> PhaseModel:
        self.card.setting.check_setting(setting)
        negated = self.card.negated != self.card.setting.has_other_sign(setting)
        card = self.card.replace(setting=setting, negated=negated)
        model = PhaseModel(card, self.device, self.name)
        model.restore(self.tensors())
        return model

    def tensors(self) -> Tensors:
        return {
            **with_prefix("network", self.network.state_dict()),
            **with_prefix("baselines", self.baselines.state_dict()),
            "seen": torch.tensor(sorted(self.seen), dtype=torch.int64),
        }

    def restore(self, tensors: Tensors) -> None:
        self.network.load_state_dict(under_prefix("network", tensors))
        self.baselines.load_state_dict(under_prefix("baselines", tensors))
        self.seen = set(tensors["seen"].tolist())

    def save(self, path: Path, overwrite: bool = False) -> None:
        """Kernels are stored in half precision, which is far finer than the noise."""
        tensors = {name: t.half() if t.ndim == 4 else t for name, t in self.tensors().items()}
        card = self.card.model_dump(mode="json", exclude=None if self.card.negated else {"negated"})
        write_tensors(path, "model", card, tensors, overwrite)


def load_model(model: str | Path, device: str | torch.device | None = None) -> PhaseModel:
    """From a file, or by the name of a shipped model."""
    path, shipped = Path(model), shipped_models()
    if not path.is_file():
        path = shipped.get(str(model).lower(), path)
    if not path.exists():
        raise InputError(
            f"There is no model {str(model)!r}. Give a file that `phasescope train` wrote, or a "
            f"shipped model: {', '.join(shipped)}."
        )
    description, tensors = read_tensors(path, "model")
    chosen = choose_device(device)
    with reading(path), full_gpu_in_words():
        Calibration.from_json(description["setting"]["calibration"])  # refuses a newer one by name
        loaded = PhaseModel(ModelCard.model_validate(description), chosen, path.stem)
        loaded.restore(tensors)
    return loaded
