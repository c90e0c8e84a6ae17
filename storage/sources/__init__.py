"""The stacks that users bring, read one plane at a time. Each format is one module with an
`open_*` function that gives a `Source`; `opening.py` chooses among them.

A reader reports what its file states and leaves the rest unknown, for the user to give.
"""
