import threading

import pytest

from phasescope.acquisition.engine_worker import Worker


def test_items_are_handled_in_order_off_the_calling_thread():
    seen = []
    with Worker(lambda item: seen.append((item, threading.get_ident())), capacity=2) as worker:
        for item in range(50):
            worker.put(item)
            assert len(seen) >= item + 1 - 2
    assert [item for item, _ in seen] == list(range(50))
    assert threading.get_ident() not in {thread for _, thread in seen}


def test_put_waits_while_the_queue_is_full():
    go, third_is_in = threading.Event(), threading.Event()
    with Worker(lambda _: go.wait(), capacity=2) as worker:
        worker.put(1)
        worker.put(2)
        threading.Thread(target=lambda: (worker.put(3), third_is_in.set())).start()
        assert not third_is_in.wait(0.3)
        go.set()
        assert third_is_in.wait(30)


def test_an_interrupt_loses_nothing_that_was_put():
    go, seen = threading.Event(), []
    with pytest.raises(KeyboardInterrupt), Worker(lambda i: (go.wait(), seen.append(i))) as worker:
        for item in range(5):
            worker.put(item)
        threading.Timer(0.1, go.set).start()
        raise KeyboardInterrupt
    assert seen == list(range(5))


def test_a_failure_stops_the_work_and_reaches_the_caller():
    seen = []
    with pytest.raises(ZeroDivisionError), Worker(lambda item: seen.append(1 / item)) as worker:
        for item in (1, 0, 2):
            worker.put(item)
    assert seen == [1]


def test_a_failure_does_not_hide_the_callers_own_error():
    with pytest.raises(KeyError) as caught, Worker(lambda item: (go.wait(), 1 / item)) as worker:
        go = threading.Event()
        worker.put(0)
        go.set()
        raise KeyError
    assert "division by zero" in caught.value.__notes__[0]
