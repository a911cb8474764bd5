"""A command in a terminal, answered prompt by prompt."""

import os
import pty
import select
import subprocess
from contextlib import contextmanager

from tests.support.factory import COMMAND
from tests.support.waiting import PATIENCE_SECONDS, eventually


class Terminal:
    def __init__(self, process, keyboard):
        self._process, self._keyboard = process, keyboard
        self._shown, self._read_to = b"", 0

    @property
    def screen(self):
        while select.select([self._keyboard], [], [], 0)[0]:
            self._shown += os.read(self._keyboard, 65536)
        return self._shown.decode(errors="replace")

    def shows(self, text):
        """After whatever was last waited for."""
        eventually(lambda: text in self.screen[self._read_to :], lambda: f"No {text!r} in:\n{self.screen}")
        self._read_to = self.screen.index(text, self._read_to) + len(text)

    def answers(self, *prompts_and_replies):
        for prompt, typed in prompts_and_replies:
            self.shows(prompt)
            # The last space comes only once a hidden prompt has switched the echo off.
            eventually(lambda: self.screen.endswith(": "), lambda: self.screen)
            os.write(self._keyboard, f"{typed}\n".encode())

    def ends(self):
        assert self._process.wait(PATIENCE_SECONDS) == 0, self.screen


@contextmanager
def in_a_terminal(*arguments, **options):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    # In a session of its own, or a password would be asked of whoever runs the tests.
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], start_new_session=True, **streams, **options)
    try:
        yield Terminal(process, keyboard)
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
