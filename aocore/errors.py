"""Errors whose message is written for the user, and is shown as it is."""


class AocoreError(Exception):
    """Base of every error that pages and commands show without a traceback."""


class InputError(AocoreError):
    """A file or value cannot be used. The message names the cause and, if any, the fix."""


class NotAllowedError(AocoreError):
    """The actor's role does not permit the action."""


class StoreError(AocoreError):
    """The data folder is full, damaged or from a newer release."""
