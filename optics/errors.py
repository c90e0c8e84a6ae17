"""Errors that users are meant to read: each names its cause and its remedy."""


class PhasescopeError(Exception):
    """Shown as a plain message, without a traceback, by the command line and the GUI."""


class InputError(PhasescopeError, ValueError):
    """A file, array or setting cannot be used as given."""


class Cancelled(PhasescopeError):
    """The user stopped the job."""
