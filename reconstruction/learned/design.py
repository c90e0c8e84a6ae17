"""The shape of a network, as a model file states it, and the shape that a plan calls for."""

from typing import Annotated, Self

from pydantic import Field

from ...optics import Geometry, InputError
from ...optics.record import Record
from .light import Light, grid_step
from .ls_dnn import LowBandOnly, LsDnn
from .network import Network
from .plan import DEFAULT_Q, DNN_L, LS_DNN, UNROLLED, TrainingPlan
from .unrolled import Unrolled
from .wiener import steps_needed

_UNROLLED_WIDTHS = (16, 32, 48)
_LS_DNN_WIDTHS = (24, 40, 64, 64, 64, 64)


class Design(Record):
    """`widths` are each U-Net's channels from fine to coarse."""

    method: str
    grid_step: float = Field(ge=1, le=2)
    widths: tuple[Annotated[int, Field(ge=1, le=512)], ...] = Field(min_length=1, max_length=8)
    wiener_steps: int = Field(default=0, ge=0, le=100)
    stages: int = Field(default=0, ge=0, le=16)
    q: float = DEFAULT_Q
    end_to_end: bool = False

    @classmethod
    def for_plan(cls, plan: TrainingPlan, geometry: Geometry, on_gpu: bool) -> Self:
        method = plan.method or UNROLLED
        if method == UNROLLED:
            widths = _UNROLLED_WIDTHS
            chain = {"wiener_steps": steps_needed(geometry), "stages": 4 if on_gpu else 3}
        else:
            # With no wave model inside, the U-Net itself must see across the whole object.
            depth = max(2, (max(geometry.object_shape) - 1).bit_length() - 2)
            widths, chain = _LS_DNN_WIDTHS[:depth], {}
        capacity = plan.capacity or (2.0 if on_gpu and method == UNROLLED else 1.0)
        return cls.model_validate(
            {
                "method": method,
                "grid_step": grid_step(geometry),
                "widths": [8 * max(1, round(width * capacity**0.5 / 8)) for width in widths],
                "q": DEFAULT_Q if plan.q is None else plan.q,
                "end_to_end": plan.end_to_end,
            }
            | chain
        )

    def build(self, light: Light) -> Network:
        if self.method == UNROLLED:
            return Unrolled(light, self.widths, self.wiener_steps, self.stages)
        if self.method == LS_DNN:
            return LsDnn(light, self.widths, self.end_to_end, self.q)
        if self.method == DNN_L:
            return LowBandOnly(self.widths, self.end_to_end)
        raise InputError(f"This release has no network {self.method!r}. Update phasescope.")
