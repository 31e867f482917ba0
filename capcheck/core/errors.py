"""A bad set-up is an exception that states the fix. A bad row is data."""


class CapcheckError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class BadImage(Exception):
    """One image cannot be used. The message becomes its rows' reason for being unscored."""
