"""Signals that end a drop-in command, which then stops its job as the original's end would have."""

import signal

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt_on_endings() -> None:
    """TERM and HUP raise KeyboardInterrupt, as Ctrl-C does. Under `nohup`, HUP stays ignored."""
    for number in ENDINGS:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
