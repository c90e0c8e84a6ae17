"""One typed control for each kind of device, the same for every driver behind it.

Attributes hold what was last read back and never block. `read_…` asks the device. `set_…` reads
the setting back, returns it, and raises if the device did not take it.
"""
