"""The one error family. Its message is for the user: it names the cause and the fix."""


class HeadwaterError(Exception):
    """Something the user can put right. Commands print it without a traceback and exit 1."""
