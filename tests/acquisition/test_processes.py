import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from support import child_jobs

from phasescope.acquisition import processes
from phasescope.acquisition.processes import JobProcess
from phasescope.optics import Cancelled, InputError, PhasescopeError, Progress


def test_result_progress_and_callbacks_come_back_in_order():
    updates, numbers = [], []
    pid = JobProcess().run(
        child_jobs.count,
        2,
        progress=Progress(lambda *update: updates.append(update)),
        callbacks={"on_number": numbers.append},
    )
    assert pid != os.getpid()
    assert updates == [(0, "at 0"), (0.5, "at 1")]
    assert numbers == [0, 1]


@pytest.mark.parametrize(
    ("kind", "error", "text"),
    [
        ("plain", InputError, "Too few pairs"),
        ("bug", RuntimeError, "KeyError"),
        ("crash", PhasescopeError, "without a result"),
    ],
)
def test_failures_are_raised_in_the_parent(kind, error, text):
    with pytest.raises(error, match=text):
        JobProcess().run(child_jobs.fail, kind)


def test_a_cancelled_job_may_save_its_state(tmp_path):
    progress = Progress(lambda *_: progress.cancel())
    with pytest.raises(Cancelled):
        JobProcess().run(child_jobs.save_when_cancelled, tmp_path / "state", progress=progress)
    assert (tmp_path / "state").read_text() == "saved"


def test_a_job_that_ignores_cancelling_is_killed(monkeypatch):
    monkeypatch.setattr(processes, "GRACE_S", 0.1)
    progress, pids = Progress(), []
    callbacks = {"on_start": lambda pid: (pids.append(pid), progress.cancel())}
    with pytest.raises(Cancelled):
        JobProcess().run(child_jobs.never_listen, progress=progress, callbacks=callbacks)
    assert not psutil.pid_exists(pids[0])


def test_a_process_started_ahead_runs_its_job_or_ends_when_it_is_dropped():
    used, dropped = JobProcess("support.child_jobs"), JobProcess()
    pid = dropped._child.pid
    del dropped
    assert used.alive and not psutil.pid_exists(pid)
    assert used.run(child_jobs.count, 0, callbacks={"on_number": print}) != os.getpid()
    assert not used.alive


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_the_job_dies_with_a_killed_parent_whose_script_it_never_runs(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "from phasescope.acquisition.processes import JobProcess\n"
        "from support.child_jobs import never_listen\n"
        "JobProcess().run(never_listen, callbacks={'on_start': lambda pid: print(pid, flush=True)})"
    )
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, script], env=env, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    deadline = time.monotonic() + 60
    while is_alive(child) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_alive(child)
