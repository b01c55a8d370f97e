"""The README's commands, the manual's links and examples, and an install from a wheel."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

from sweep.model.spec import KEYS
from sweep.search.space_file import load_space

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(url, server):
    for _ in range(600):
        assert server.poll() is None
        with suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False).is_success:
                return
        time.sleep(0.2)
    pytest.fail(f"{url} never answered")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_manual_has_every_key_and_its_example_loads(tmp_path):
    manual = (ROOT / "docs" / "spaces.md").read_text()
    rows = [f"| `{name}` | {key.allowed} | {key.means} |" for name, key in KEYS.items()]
    assert [row for row in rows if row not in manual] == []
    (tmp_path / "space.yaml").write_text(blocks("docs/spaces.md", "yaml")[0])
    assert load_space(tmp_path / "space.yaml").first[0]["widths"] == (16, 8, 4)


@pytest.mark.slow
@pytest.mark.main_job
def test_the_readmes_commands(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    servers, port = [], 0
    try:
        for line in blocks("README.md", "sh")[1].splitlines():
            words = shlex.split(line.replace(":8000", f":{port}"))
            if words[1] in ("ui", "serve"):
                port = free_port()
                words += ["--port", str(port), *["--no-browser"] * (words[1] == "ui")]
                servers.append(subprocess.Popen(words, cwd=tmp_path, env=env))
                wait_for(f"http://127.0.0.1:{port}/health", servers[-1])
            else:
                answer = subprocess.check_output(words, cwd=tmp_path, env=env)
    finally:
        for server in servers:
            server.send_signal(signal.SIGTERM)
            server.wait(60)
    assert 250_000 < json.loads(answer)["predictions"][0] < 290_000  # its formula gives 265,000
    priced = pd.read_csv(tmp_path / "priced.csv")
    assert priced["price"].corr(priced["prediction"]) > 0.98


@pytest.mark.slow
def test_the_readmes_python(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "script.py").write_text("".join(blocks("README.md", "python")))
    out = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True)
    predicted = [float(word) for word in out[1 : out.index("]")].split()]
    prices = pd.read_csv(ROOT / "examples" / "houses.csv")["price"].head()
    assert predicted == pytest.approx(list(prices), rel=0.2) and "complete" in out


@pytest.mark.slow
def test_a_wheel_runs_the_python_example_from_another_folder(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT])
    wheel, site = next(tmp_path.glob("*.whl")), tmp_path / "site"
    subprocess.check_call([*pip, "install", "--no-deps", "--target", site, wheel])
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    more = "sweep.report(result.name)\nsweep.export(result.record.model_name, 'out')\n"
    script = blocks("docs/commands.md", "python")[0] + more + "print(sweep.__file__)"
    (tmp_path / "script.py").write_text(script)
    env = os.environ | {"PYTHONPATH": str(site)}
    out = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=env, text=True)
    assert "prediction" in out
    assert out.splitlines()[-1] == str(site / "sweep" / "__init__.py")
    assert (tmp_path / "out" / "predict.py").exists()


def test_the_design_names_only_files_and_tests_that_exist():
    names = re.findall(r"`([\w/]+\.py|test_\w+)`", (ROOT / "docs" / "design.md").read_text())
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    found = {n: any((ROOT / "sweep").rglob(n)) or f"def {n}(" in tests for n in names}
    assert len(found) > 40 and [name for name in found if not found[name]] == []
