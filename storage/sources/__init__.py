"""The stacks that users bring, read one plane at a time. Each format is one module with an
`open_*` function that gives a `Source`; `formats.py` lists them.

A reader reports what its file states and leaves the rest unknown, for the user to give.
`finding.py` turns paths into inputs and `opening.py` opens one. A folder of planes is put together
by `image_series.py`, going by `names.py` and `numbering.py`.
"""
