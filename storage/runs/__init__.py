"""Runs: the camera's raw frames as OME-Zarr, with a journal that is the record of what exists.

`RunHeader` says what a run is for, `RunWriter` adds to it, `Run` reads it, `verify_run` checks it.
"""
