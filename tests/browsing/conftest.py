"""A real browser, and a sweep in which every name is an attempt at markup."""

import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.api.result import SweepResult
from sweep.tracking.folder import SweepFolder

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def new_page():
    """Opens a laptop's window in a fresh profile. Its `errors` has what its console showed."""
    from playwright.sync_api import expect, sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)  # else Playwright's own
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        expect.set_options(timeout=60_000)

        def open_window(**options):
            context = browser.new_context(viewport={"width": 1366, "height": 768}, **options)
            context.set_default_timeout(60_000)
            opened, errors = context.new_page(), []
            opened.on("console", lambda said: said.type == "error" and errors.append(said.text))
            opened.on("pageerror", lambda error: errors.append(str(error)))
            opened.errors = errors
            return opened

        yield open_window
        browser.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def start():
    """Starts `python -m WORDS`, and ends it with the test."""
    with ExitStack() as stack:

        def started(*words, **options):
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, words)],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                **options,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        yield started


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("hostile"), np.random.default_rng(0)
    x = rng.normal(size=(200, 3))
    frame = pd.DataFrame(x, columns=["<script>alert(1)</script>", "$a_b$", "=1+1"])
    labels = np.array(["$\\frac$", "<img src=x>", "[red]"])
    frame["[red]<b>*y*</b> [a](b) $a_b$"] = labels[np.digitize(x[:, 1], [-0.5, 0.5])]
    frame.to_csv(path := folder / "&amp;_x_`y`.csv", index=False)
    options = dict(trials=3, jobs=1, folds=2, set=["epochs=30", "width=16"], quiet=True)
    options["tag"] = {"team": "pricing", "odd one": "<img src=x> [b]"}
    options["note"] = "<script>x</script> *why* [red] ·\nmore\x1b[2J"
    return sweep.run(path, frame.columns[-1], name="hostile", store=folder / "mlruns", **options)


@pytest.fixture
def altered(tmp_path):
    """A copy of a sweep's folder with other trials, and no outcome: what a kill leaves."""

    def copy(result, trials):
        folder = SweepFolder(tmp_path / "altered" / "sweeps" / result.name)
        shutil.copytree(result.folder.path, folder.path)
        folder.clear_outcome()
        for trial in result.trials:
            folder.discard_trial(trial.number)
        for trial in trials:
            folder.save_trial(trial)
        return SweepResult(folder)

    return copy
