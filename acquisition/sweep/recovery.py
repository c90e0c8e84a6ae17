"""Getting past a device that fails for a moment, and knowing when to give up."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from ...devices import DeviceError
from ...optics import PhasescopeError
from ..engine import Engine

# About a minute in all: long enough for a USB device to come back.
PAUSES_S = (0, 0, 0, 0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30)


class LastingFault(PhasescopeError):
    """Trying again did not help. The bench is safe and the run can be resumed."""


def retries(engine: Engine) -> Iterator[int]:
    """Counts from 1, with ever longer pauses, which the bench spends in its safe state."""
    for retry, pause_s in enumerate(PAUSES_S, 1):
        if pause_s >= 1:
            with suppress(DeviceError):
                engine.rest()
        engine.bench.sleep(pause_s, engine.progress)
        yield retry


def persist[Result](
    engine: Engine,
    action: Callable[[], Result],
    on_failure: Callable[[DeviceError], object] = lambda _: None,
) -> Result:
    """Do `action` in spite of device errors. A device that fails twice is reconnected."""
    try:
        return action()
    except DeviceError as error:
        failure = error
    for retry in retries(engine):
        on_failure(failure)
        try:
            if retry > 1:
                engine.bench.reconnect(failure.device)
            return action()
        except DeviceError as error:
            failure = error
    raise LastingFault(f"{failure} Reconnecting did not help.") from failure
