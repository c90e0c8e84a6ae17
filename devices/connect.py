"""From a bench file to a connected bench in its safe state."""

from contextlib import ExitStack, suppress
from pathlib import Path

from ..optics import InputError
from . import exits
from .bench import Bench
from .clock import Clock, VirtualClock
from .config.load import load_bench
from .config.schema import BenchConfig
from .config.sections import MicroManagerSection
from .controls.attenuator import make_attenuator
from .controls.camera import Camera
from .controls.control import Control, Wiring
from .controls.power_meter import PowerMeter
from .controls.shutter import Shutter
from .controls.slm import Slm
from .controls.stage import Stage
from .core import Core
from .drivers.catalogue import make_device
from .errors import DeviceError
from .link import DeviceLink, Effect, StopLatch
from .lock import lock_hardware
from .safety import Safety
from .simulator.replay import ReplayBench
from .simulator.world import Simulator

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
    with ExitStack() as undo:
        undo.enter_context(lock_hardware(config))
        core = _start_core(config.micro_manager, undo)
        safety = Safety()
        wiring = Wiring(core, clock, safety, lambda role: make_device(role, config, simulator))
        controls = _connect_devices(config, wiring, undo, failures)
        bench = Bench(config, controls, safety, clock, simulator, undo.pop_all().close)
    exits.guard(bench)
    exits.close_at_exit()
    return bench


def _connect_devices(
    config: BenchConfig, wiring: Wiring, undo: ExitStack, failures: dict[str, DeviceError] | None
) -> dict[str, Control]:
    """Every device is tried, so that all which answer end up safe even if one does not."""
    controls: dict[str, Control] = {}
    failed = {} if failures is None else failures
    for role, section in config.devices.items():
        control = _CONTROLS[role](role, section, wiring)
        undo.callback(control.disconnect)
        try:
            control.connect()
        except DeviceError as error:
            failed[role] = error
        else:
            controls[role] = control
            wiring.safety.watch(control)
    if failed and failures is None:
        first, *others = failed.values()
        for other in others:
            first.add_note(str(other))
        wiring.safety.make_safe_after(first)
        raise first
    wiring.safety.make_safe()
    return controls


def _start_core(section: MicroManagerSection | None, undo: ExitStack) -> Core:
    if section is None:
        return Core()
    for path in filter(None, (section.config, section.adapter_folder)):
        if not path.exists():
            raise InputError(f"[micro_manager] names {str(path)!r}, which does not exist.")
    core = Core(section.adapter_folder)
    if not core.getDeviceAdapterNames():
        raise InputError(
            "Micro-Manager's device adapters were not found. Install them with `mmcore install`, "
            "or name their folder as adapter_folder in [micro_manager]."
        )
    link = DeviceLink("", f"Micro-Manager configuration {section.config}", 5.0, StopLatch())
    undo.callback(link.close)
    link.call("load", lambda: core.load_micro_manager(section.config), extra_s=section.timeout_s)

    @undo.callback
    def unload() -> None:
        with suppress(DeviceError):  # a hung adapter has been reported already
            link.call("unload", core.unloadAllDevices, Effect.PROTECTS)

    return core
