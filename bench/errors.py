"""The three ways in which a trial gives no figures."""


class Unavailable(Exception):
    """This machine or this build cannot run the trial. It is not tried again."""


class Invalid(Exception):
    """The trial ran, but not as defined: datagrams were lost, say. Its round does not count."""


class Broken(Exception):
    """A program crashed or hung, or did not do what the trial measures. The run exits 1."""
