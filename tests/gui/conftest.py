import pytest
from support import user

SMALL_BENCH = """
based_on = "sim"
[camera]
sensor_shape = [192, 192]
timeout_s = 60
"""


@pytest.fixture(scope="session")
def small_bench(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "small.toml"
    path.write_text(SMALL_BENCH)
    return path


@pytest.fixture(scope="module")
def _shared_window(small_bench):
    from phasescope.gui.event_loop import responsive
    from phasescope.gui.window import open_window

    window = open_window(str(small_bench))
    window.main.resize(1366, 768)
    with responsive():
        yield window
        window.shut_down()
        user.wait_until(lambda: not window.session.waiting)
        user.dispose(window.workspace.viewer)


@pytest.fixture
def window(_shared_window, tmp_path):
    """Opening one takes seconds, so a module's tests share it. Each leaves it at rest."""
    window = _shared_window
    window.stack.folder.set_path(tmp_path)
    yield window
    for job in window.workspace.jobs:
        job.cancel()
    window.session.connect_bench(None)
    user.wait_until(lambda: not window.session.waiting)
    user.wait_until(lambda: not any(job.running for job in window.workspace.jobs))


@pytest.fixture
def bench(window, small_bench):
    return user.connect(window, small_bench)
