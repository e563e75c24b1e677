"""Signals that end a drop-in command, which then stops its job as the original's end would have."""

import signal

EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt_on_exit_signals() -> None:
    """Make TERM and HUP raise KeyboardInterrupt, as Ctrl-C does. Under `nohup`, HUP stays ignored."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
