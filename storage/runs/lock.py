"""One writer a run. The lock is the operating system's, so a kill frees it."""

from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import StorageError, writing

LOCK = ".lock"
# A viewer holds the lock for an instant when it asks whether the run is being written.
PATIENCE_S = 1.0


def lock_run(path: Path) -> FileLock:
    lock = FileLock(path / LOCK, thread_local=False)
    with writing(path):
        try:
            lock.acquire(timeout=PATIENCE_S)
        except Timeout:
            raise StorageError(
                f"{path} is being written by another job. Wait for that job, or stop it."
            ) from None
    return lock


def is_locked(path: Path) -> bool:
    if not (path / LOCK).exists():
        return False
    try:
        with FileLock(path / LOCK, blocking=False):
            return False
    except OSError as error:  # any other than Timeout: the disk is read-only to us
        return isinstance(error, Timeout)
