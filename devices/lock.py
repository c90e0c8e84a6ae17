"""One process to a bench. The locks are the operating system's, so a kill frees them."""

import hashlib
from contextlib import ExitStack

from filelock import FileLock, Timeout

from ..storage import user_folder
from .config.schema import ROLES, BenchConfig
from .config.sections import MICRO_MANAGER, SIMULATED
from .errors import BenchInUse


def lock_hardware(config: BenchConfig) -> ExitStack:
    """Locks what the bench file points to, so that a copy of the file is the same bench."""
    with ExitStack() as held:
        for address, role in _addresses(config).items():
            name = hashlib.sha256(address.casefold().encode()).hexdigest()[:24]
            lock = FileLock(user_folder("locks") / f"{name}.lock", thread_local=False)
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise BenchInUse(
                    f"The {ROLES[role]} of the bench {config.name!r} is in use by another "
                    "phasescope window or command. Close that one first."
                ) from None
        return held.pop_all()


def _addresses(config: BenchConfig) -> dict[str, str]:
    addresses = {}
    for role, section in config.devices.items():
        if section.driver == MICRO_MANAGER and config.micro_manager:
            addresses.setdefault(str(config.micro_manager.config.resolve()), role)
        elif section.driver != SIMULATED:
            addresses.setdefault(section.place or f"{section.driver} {section.options}", role)
    return addresses
