"""Changing the config of a running midlane."""

import signal


def reload(midlane, config):
    """Gives it this config file's text, and waits until that is in force."""
    __tracebackhide__ = True
    mark = midlane.mark()
    midlane.config_path.write_text(config)
    midlane.send_signal(signal.SIGHUP)
    record = midlane.wait_log("reload", after=mark)
    assert record.message == "reloaded", record
