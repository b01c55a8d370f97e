"""Processes that cannot outlive their parent, even if it is killed.

Each reads its settings from a line of standard input, and ends when that input closes.
"""

import json
import os
import subprocess
import sys
import threading
from typing import Any


def start_child(module: str, settings: dict[str, Any]) -> "subprocess.Popen[str]":
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl-C is for its parent, as is a notebook's stop button
    )
    print(json.dumps(settings), file=process.stdin, flush=True)
    return process


def settings_from_parent() -> dict[str, Any]:
    """The child calls this first."""
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    return settings


def _end_with_parent() -> None:
    # Not through `sys.stdin`, whose lock Python needs when the child ends by itself.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
