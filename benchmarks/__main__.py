"""`python benchmarks` times every feature, through Python, the command line and the window.

`python benchmarks gp_tie live` runs only those. Each is also a script of its own.
"""

import subprocess
import sys
from pathlib import Path

TIMINGS = (
    "features",
    "gp_tie",
    "refined_speed",
    "learning_speed",
    "gpu",
    "storage",
    "devices",
    "calibration",
    "sweep",
    "live",
)

failed = []
for name in sys.argv[1:] or TIMINGS:
    print(f"## {name}\n", flush=True)
    if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
