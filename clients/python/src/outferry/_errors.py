class NotInTransaction(RuntimeError):
    """The write would have committed apart from the caller's own changes."""


class InvalidEvent(ValueError):
    """The event or message cannot be stored or read as it is. Nothing was written."""


class VersionGap(RuntimeError):
    """An earlier version of the key has yet to be handled. Do not acknowledge the message."""
