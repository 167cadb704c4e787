"""The one exception that users see."""


class InputError(Exception):
    """A fault in what the user supplied. Its message names the file and the cause, and is shown without a traceback."""
