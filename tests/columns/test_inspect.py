import json
import subprocess
import sys
from dataclasses import fields
from inspect import signature

from sweep.cli.inspect import inspect
from sweep.columns.options import ReadOptions

TEXT = "[red]x,kind,y\n1.5,\x1b[31ma,2\n2.5,b,3.5\n,b,4\n7,b,\n"


def test_every_reading_option_is_on_the_command_line():
    assert {field.name for field in fields(ReadOptions)} <= signature(inspect).parameters.keys()


def test_users_text_stays_text(save, capsys):
    inspect(str(save(TEXT)), target="y")
    shown = capsys.readouterr().out
    assert 'table: 3 rows, 3 columns; regression on "y"' in shown
    assert "[red]x" in shown
    assert "\\x1b[31ma" in shown
    assert "\x1b" not in shown
    assert 'Left out 1 row with no "y".' in shown


def test_the_command_prints_json_and_loads_no_training_library(save):
    command = [sys.executable, "-X", "importtime", "-m", "sweep", "inspect", save(TEXT), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [c["kind"] for c in json.loads(done.stdout)["columns"]] == [
        "number",
        "category",
        "number",
    ]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"torch", "mlflow", "sklearn", "optuna"}
