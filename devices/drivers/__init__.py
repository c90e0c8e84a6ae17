"""Python drivers for real hardware, one file a device, listed in `catalogue`. The serial ones
share `transport`. A lab's own driver starts from a class in `base` or in pymmcore-plus.
"""
