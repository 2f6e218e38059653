"""Every failure that we expect. Each message is one line that names the cause and holds no session text."""


class Error(Exception):
    """The root of the tree; `code` is the error's type in the worker protocol."""

    code = "failed"


class SessionError(Error):
    """A session cannot be read."""

    code = "bad_session"


class LimitError(Error):
    """An input is past a stated limit."""

    code = "too_large"


class NotFoundError(Error):
    """An id names nothing that may be shown."""

    code = "not_found"


class RequestError(Error):
    """A line of input is not what the protocol or the command takes."""

    code = "bad_request"


class VersionError(RequestError):
    """The extension and the worker speak different protocol versions."""

    code = "bad_version"


class ResyncError(Error):
    """The worker does not hold the entries that a call builds on."""

    code = "resync"


class ModelError(Error):
    """A model is missing, or is not the pinned one."""

    code = "model"
