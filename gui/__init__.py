"""The napari windows and widgets, with no logic of their own. Importing this loads no Qt.

`view` opens a run or result, `bench_application` the bench; `why_no_window` says if neither can.
"""

from .launch import bench_application, view, why_no_window

__all__ = ["bench_application", "view", "why_no_window"]
