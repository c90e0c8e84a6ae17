"""Jobs for `JobProcess`, in a module that a spawned process can import."""

import os
import time

from phasescope.optics import InputError


def count(to, progress, on_number):
    for number in range(to):
        progress.update(number / to, f"at {number}")
        on_number(number)
        print("printing must not disturb the messages", flush=True)
    return os.getpid()


def fail(kind, progress):
    if kind == "plain":
        raise InputError("Too few pairs.")
    if kind == "bug":
        raise KeyError("oops")
    os._exit(9)


def save_when_cancelled(path, progress):
    try:
        while True:
            progress.update(0.5)
            progress.sleep(0.01)
    finally:
        path.write_text("saved")


def never_listen(progress, on_start):
    on_start(os.getpid())
    time.sleep(600)
