"""The real command, in a process of its own, on a `World`'s home and with no server running."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

from tests.support.model_server import API_KEY


class Command:
    def __init__(self, world):
        self.folder = world.folder
        self.env = os.environ | {
            "DARKFACTORY_HOME": str(world.home.path),
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_BASE_URL": world.server.url,
            "LOGNAME": "robin",
        }

    def __call__(self, *arguments, typed="", code=0, **more):
        done = subprocess.run(
            [sys.executable, "-m", "darkfactory", *arguments],
            **{"env": self.env, "cwd": self.folder, "stdout": subprocess.PIPE} | more,
            input=typed,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        assert done.returncode == code, (done.stdout, done.stderr)
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **more):
        return json.loads(self(*arguments, "--json", **more).stdout)

    def refuses(self, *arguments, **more):
        """The message, which must be the only output and one line."""
        done = self(*arguments, code=2, **more)
        [message] = done.stderr.splitlines()
        assert done.stdout == ""
        return message

    def in_a_terminal(self, *arguments, typed="", code=0):
        """Everything that reached the screen."""
        screen, terminal = pty.openpty()
        process = subprocess.Popen(
            [sys.executable, "-m", "darkfactory", *arguments],
            env=self.env | {"TERM": "xterm", "COLUMNS": "200"},
            **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
        )
        os.close(terminal)
        os.write(screen, typed.encode())
        shown = b""
        with suppress(OSError):  # which is how Linux says that the other end has closed
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        assert process.wait() == code, shown
        return shown.decode()
