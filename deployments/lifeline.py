"""A child whose input is a pipe from its parent can tell when the parent has gone, however it went."""

import os
import signal
import threading
import time


def end_with_input(grace_seconds: float) -> None:
    def watch() -> None:
        # Not through sys.stdin, whose lock Python would wait for as it exits.
        while os.read(0, 1024):
            pass
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(grace_seconds)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
