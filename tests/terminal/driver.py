"""Runs the real program in a pseudo-terminal, and reads its screen as a user would see it."""

import os
import sys
import time

import pexpect
import pyte

COMMAND = (sys.executable, "-m", "gearshift")
MODEL = "CLAUDEAI:claude-sonnet-5"
ENTER, ESC, UP, DOWN = "\r", "\x1b", "\x1b[A", "\x1b[B"
ARMED = "then Enter"
_PATIENCE_SECONDS = 60


def ctrl(letter):
    return chr(ord(letter) & 0x1F)


def patched(module, name, value):
    """The program, with one constant changed so that a test need not wait for minutes."""
    code = (
        f"import runpy, {module} as m; m.{name} = {value}; runpy.run_module('gearshift', run_name='__main__')"
    )
    return (sys.executable, "-c", code)


def program(folder, name, line):
    """Put a one-line shell script into a folder, to stand in for a program of the system."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{line}\n")
    (folder / name).chmod(0o755)


def environment(home, simulator):
    """Nothing of the developer's own: no key, no settings and no language."""
    basics = {"PATH": os.environ["PATH"], "TERM": "xterm-256color", "LANG": "C.UTF-8", "HOME": str(home)}
    basics["GEARSHIFT_SANDBOX"] = "off"  # so that the same questions are asked on every machine
    providers = simulator.env | simulator.env_for("OLLAMA")  # so that Ollama's default port is never probed
    return basics | providers | {"GEARSHIFT_HOME": str(home / "gearshift"), "GEARSHIFT_MODEL": MODEL}


class Terminal:
    """The default screen is tall, so that nothing scrolls out of sight."""

    def __init__(self, *args, folder, env, screen=None, command=COMMAND):
        self.screen = screen or pyte.Screen(100, 150)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        size = (self.screen.lines, self.screen.columns)
        self.child = pexpect.spawn(command[0], [*command[1:], *args], cwd=folder, env=env, dimensions=size)
        self.child.delaybeforesend = None

    @property
    def rows(self):
        lines, columns = self.screen.buffer, range(self.screen.columns)
        rows = [
            "".join(lines[y][x].data for x in columns) if lines[y] else "" for y in range(self.screen.lines)
        ]
        return "\n".join(row.rstrip() for row in rows).rstrip().split("\n")

    @property
    def text(self):
        return "\n".join(self.rows)

    @property
    def footer(self):
        return self.rows[-1]

    @property
    def prompt(self):
        """The row that the cursor is on."""
        return self.rows[self.screen.cursor.y]

    def type(self, keys):
        self.child.send(keys)

    def send(self, line):
        self.type(line + ENTER)

    def paste(self, text):
        self.type(f"\x1b[200~{text}\x1b[201~")

    def see(self, *texts):
        self.until(lambda: all(text in self.text for text in texts))

    def idle(self):
        self.until(lambda: "context" in self.text and "Esc stops" not in self.text)

    def do(self, line, *texts):
        """Send a line, and wait until it has shown these texts and nothing is running."""
        self.send(line)
        self.see(*texts)
        self.idle()

    def answer(self, key):
        self.see(ARMED)
        self.send(key)

    def style_of(self, text):
        y, row = next((y, row) for y, row in enumerate(self.rows) if text in row)
        return self.screen.buffer[y][row.index(text)]

    def until(self, holds):
        """Read until the screen, between two frames, is as wanted."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.raw.rfind(b"\x1b[?2026h") > self.raw.rfind(b"\x1b[?2026l") or not holds():
            if not self._read() or time.monotonic() > deadline:
                raise AssertionError(f"The screen never came to that. It shows:\n{self.text}")

    def exit_status(self):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._read():
            if time.monotonic() > deadline:
                raise AssertionError(f"The program did not end. It shows:\n{self.text}")
        self.child.wait()
        return self.child.exitstatus

    def close(self):
        self.child.close(force=True)

    def _read(self):
        try:
            data = self.child.read_nonblocking(1 << 16, timeout=0.1)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True
