"""Overnight SLM sweeps: pairs of a pattern and its frame, each checked optically.

`run_sweep` records or resumes the run that a `SweepPlan` describes. `SweepWatch` looks in on it,
and `write_report` describes it. `storage.SweepRun` reads the pairs.
"""

import lazy_loader

# Reports can then be written on a computer that has no bench software.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
