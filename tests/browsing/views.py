"""The text of what people see."""

import re
from html import unescape

from typer.testing import CliRunner

from sweep.cli import app


def printed(result, *words):
    """What `sweep WORDS` prints for the store of `result`. It must fit 80 columns."""
    env = {"SWEEP_STORE": str(result.folder.store), "COLUMNS": "80"}
    done = CliRunner().invoke(app, list(map(str, words)), env=env, catch_exceptions=False)
    assert "--json" in words or max(map(len, done.stdout.splitlines())) <= 80
    return done.stdout


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())
