"""Work that overlaps acquisition, such as disk writes and reconstruction."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Self

# Waits are cut into slices because Windows delivers no Ctrl-C to a thread that waits on a lock.
POLL_S = 0.1


class Worker[Item]:
    """Calls `handle` on each item, in order, in a background thread. Any thread may `put`.

    `put` waits while `capacity` items are unfinished, so memory stays bounded. Leaving the `with`
    block finishes the queue whatever the reason, so a frame that was taken is not lost. Once
    `handle` has failed, later items are dropped, and `put`, `wait` and the exit raise its error.
    """

    def __init__(self, handle: Callable[[Item], object], capacity: int = 8) -> None:
        self._handle = handle
        self._capacity = capacity
        self._thread = ThreadPoolExecutor(1, "phasescope-worker")
        self._unfinished: set[Future[None]] = set()
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        return self

    def put(self, item: Item) -> None:
        self._raise_any_error()
        # Queued before the wait for room, so that Ctrl-C during that wait cannot lose the item.
        self._unfinished.add(self._thread.submit(self._work, item))
        self._wait_until(self._capacity)
        self._raise_any_error()

    def wait(self) -> None:
        """Return once every item put so far has been handled."""
        self._wait_until(0)
        self._raise_any_error()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            self._wait_until(0)
        finally:
            self._thread.shutdown()  # Still waits for the queue if Ctrl-C came just now.
        if error is None:
            self._raise_any_error()
        elif self._error is not None and self._error is not error:
            error.add_note(f"The work in the background failed too: {self._error}")

    def _work(self, item: Item) -> None:
        if self._error is None:
            try:
                self._handle(item)
            except BaseException as error:
                self._error = error

    def _wait_until(self, unfinished: int) -> None:
        while len(futures := list(self._unfinished)) > unfinished:
            self._unfinished.difference_update(wait(futures, POLL_S, FIRST_COMPLETED).done)

    def _raise_any_error(self) -> None:
        if self._error is not None:
            raise self._error
