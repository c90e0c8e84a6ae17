import io
import signal
import sys

import pytest
import typer

from phasescope.cli.app import build_app, main

COMMANDS = typer.main.get_command(build_app()).commands
WITH_JSON = [name for name, c in COMMANDS.items() if any("--json" in p.opts for p in c.params)]


@pytest.mark.parametrize("command", WITH_JSON)
def test_a_mistyped_option_gives_json(cli, command):
    done = cli(command, "--no-such-option", "--json")
    assert (done.status, done.json["ok"]) == (2, False)
    assert "--no-such-option" in done.json["error"]


@pytest.mark.parametrize(
    "line",
    [
        "calibrate --bench missing.toml",
        "demo --bench missing.toml",
        "evaluate missing.safetensors night.ome.zarr",
        "init missing.cfg",
        "plan --bench missing.toml",
        "reconstruct missing.tif -o phase.tif",
        "stack cells.ome.zarr --bench missing.toml",
        "sweep night.ome.zarr --photons missing",
        "train missing.ome.zarr -o model.safetensors",
        "verify missing.ome.zarr",
    ],
)
def test_a_failure_gives_json_with_its_message(cli, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli(*line.split(), "--json")
    assert (done.status, done.json["ok"]) == (1, False)
    assert "missing" in done.json["error"]
    assert done.json["error"] in done.stderr
    assert cli(*line.split()).stdout == ""


def test_success_says_ok_and_help_is_left_alone(cli, tmp_path):
    done = cli("plan", "--json", "-o", tmp_path / "plan.png")
    assert (done.status, done.json["ok"], "error" in done.json) == (0, True, False)
    assert '"ok"' not in cli("plan", "--json", "--help").stdout


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def test_ctrl_c_gives_json_with_its_notes(cli, monkeypatch):
    interrupt = KeyboardInterrupt()
    interrupt.add_note("The shutter may be open.")
    monkeypatch.setattr("phasescope.storage.verify_run", fail_with(interrupt))
    done = cli("verify", "night.ome.zarr", "--json")
    assert (done.status, done.json["ok"]) == (130, False)
    assert done.json["error"] == "Stopped at your request.\nThe shutter may be open."


def test_a_bug_gives_json_and_keeps_its_traceback(monkeypatch, capsys):
    monkeypatch.setattr("phasescope.storage.verify_run", fail_with(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        main(["verify", "night.ome.zarr", "--json"])
    assert '"error": "ZeroDivisionError"' in capsys.readouterr().out


def test_a_name_that_the_log_cannot_encode_is_escaped(tmp_path, monkeypatch):
    log = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", log)
    with pytest.raises(SystemExit, match="0"):
        main(["plan", "-o", str(tmp_path / "夜.png")])
    assert rb"\u591c.png" in log.buffer.getvalue()


def test_sigterm_ends_a_command_with_no_bench_as_ctrl_c_does(cli, monkeypatch):
    def terminate(*_):
        assert callable(signal.getsignal(signal.SIGTERM))
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("phasescope.storage.verify_run", terminate)
    done = cli("verify", "night.ome.zarr", "--json")
    assert (done.status, done.json) == (130, {"ok": False, "error": "Stopped at your request."})
