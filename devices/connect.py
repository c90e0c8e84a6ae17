"""From a bench file to a connected bench in its safe state."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from . import exits
from .bench import Bench
from .clock import Clock, VirtualClock
from .config.load import lasting_name, load_bench
from .config.schema import BenchConfig
from .config.sections import MICRO_MANAGER
from .controls.attenuator import make_attenuator
from .controls.camera import Camera
from .controls.control import Control, Wiring
from .controls.power_meter import PowerMeter
from .controls.shutter import Shutter
from .controls.slm import Slm
from .controls.stage import Stage
from .core import Core
from .drivers.loading import make_device
from .errors import DeviceError
from .link import DeviceLink, StopLatch
from .lock import lock_hardware
from .safety import Safety
from .simulator.replay import ReplayBench
from .simulator.world import Simulator

_UNLOADING_S = 1.0
_CONTROLS = {
    "shutter": Shutter,
    "camera": Camera,
    "attenuator": make_attenuator,
    "stage": Stage,
    "slm": Slm,
    "power_meter": PowerMeter,
}


def open_bench(
    source: str | Path | BenchConfig,
    *,
    realtime: bool | None = None,
    failures: dict[str, DeviceError] | None = None,
) -> Bench:
    """Connect a bench file or a built-in bench.

    A bench that is all simulated runs on a virtual clock unless `realtime` or its file says
    otherwise. A device that does not connect is an error; given `failures`, it is noted there
    and left out.
    """
    config = source if isinstance(source, BenchConfig) else load_bench(source)
    realtime = config.simulator.realtime if realtime is None else realtime
    clock = VirtualClock() if config.all_simulated and not realtime else Clock()
    simulator = None
    if config.simulated:
        frames = config.frames if isinstance(config, ReplayBench) else None
        simulator = Simulator(config, clock, frames)
        simulator.warm_up()
    with ExitStack() as undo:
        undo.enter_context(lock_hardware(config))
        failed = {} if failures is None else failures
        core = _start_core(config, undo, failed)
        safety = Safety()
        wiring = Wiring(core, clock, safety, lambda role: make_device(role, config, simulator))
        controls = _connect_devices(config, wiring, undo, failed)
        if failed and failures is None:
            _give_up(failed, safety)
        safety.make_safe()
        bench = Bench(config, controls, safety, clock, simulator, undo.pop_all().close)
    bench.source = None if isinstance(source, BenchConfig) else lasting_name(source)
    exits.guard(bench)
    exits.close_at_exit()
    return bench


def _connect_devices(
    config: BenchConfig, wiring: Wiring, undo: ExitStack, failed: dict[str, DeviceError]
) -> dict[str, Control]:
    """Every device is tried, so that all which answer end up safe even if one does not."""
    controls: dict[str, Control] = {}
    for role, section in config.devices.items():
        if role in failed:
            continue
        control = _CONTROLS[role](role, section, wiring)
        undo.callback(control.disconnect)
        try:
            control.connect()
        except DeviceError as error:
            failed[role] = error
        else:
            controls[role] = control
            wiring.safety.watch(control)
    return controls


def _give_up(failed: dict[str, DeviceError], safety: Safety) -> NoReturn:
    first, *others = dict.fromkeys(failed.values())
    for other in others:
        first.add_note(str(other))
    safety.make_safe_after(first)
    raise first


def _start_core(config: BenchConfig, undo: ExitStack, failed: dict[str, DeviceError]) -> Core:
    roles = [role for role, section in config.devices.items() if section.driver == MICRO_MANAGER]
    if (section := config.micro_manager) is None or not roles:
        return Core.for_python_devices()
    title = f"Micro-Manager configuration {section.config}"
    link = DeviceLink(roles[0], title, section.timeout_s, StopLatch())
    undo.callback(link.close)
    try:
        core = link.call("load", lambda: Core.for_micro_manager(section))
    except DeviceError as error:
        failed.update(dict.fromkeys(roles, error))
        return Core.for_python_devices()

    @undo.callback
    def unload() -> None:
        # Cooled cameras may take minutes to warm up, but one that hangs would never let go.
        with suppress(DeviceError):
            link.timeout_s = _UNLOADING_S if core.has_hung else section.timeout_s
            link.call("unload", core.unloadAllDevices)

    return core
