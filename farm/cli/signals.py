"""Ctrl-C and SIGTERM."""

import signal
import threading


def stop_on_signal() -> threading.Event:
    """Set by the first signal. A second one ends the process at once, and its children with it."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)

    def handle(_number: int, _frame: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        # The interrupted thread may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    for number in numbers:
        signal.signal(number, handle)
    return stop


def interrupt_on_signal() -> None:
    """Both raise `KeyboardInterrupt`, even in a job that a script put in the background."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
