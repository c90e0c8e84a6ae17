"""What all the stacks of a job share. Each thing is loaded once, when it is first needed."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from ...storage import Stack, read_image
from .settings import Settings

if TYPE_CHECKING:
    from ..learned import PhaseModel


class Shared(ExitStack):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings

    @cached_property
    def dark(self) -> NDArray[Any] | float | None:
        dark = self.settings.dark
        return read_image(dark, self.settings.channel) if isinstance(dark, str | Path) else dark

    @cached_property
    def flat(self) -> NDArray[Any] | None:
        flat = self.settings.flat
        return None if flat is None else read_image(flat, self.settings.channel)

    @cached_property
    def background(self) -> Stack | None:
        path = self.settings.background
        return None if path is None else self.enter_context(self.settings.open(path)).stacks[0]

    @cached_property
    def model(self) -> PhaseModel:
        from ..learned import load_model

        return load_model(str(self.settings.model), self.settings.device)
