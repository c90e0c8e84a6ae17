"""Simulated devices on one light path (`light`), with a real bench's flaws.

`world.Simulator` holds what is true of the bench. The devices change it, and the light path turns
it into light on the sensor. Code above `devices` has to measure all of that, as on a real bench.
"""
