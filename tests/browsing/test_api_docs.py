"""The server's `/docs` in a real browser: directly, and behind nginx as docs/serving.md has it."""

import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import sweep
from sweep.columns.options import ReadOptions
from sweep.serving.markdown import trained_on
from tests.reading import read_table

ODD_NAME = '<img src=x> a|b, "c" `d`'
SPELLINGS = [("Yes", "No"), ("N", "Y"), ("TRUE", "FALSE"), ("off", "on"), (True, False)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, store = np.random.default_rng(0), tmp_path_factory.mktemp("docs")
    frame = pd.DataFrame(
        {
            "size": rng.choice([1.5, 2.5, 4.25, 9.5], 120),
            "pool": rng.choice(["Yes", "No"], 120),
            ODD_NAME: rng.choice(["*x*, y", "[a](b)|"], 120),
        }
    )
    frame["y"] = np.where(frame["size"] > 3, "large", "small")
    options = dict(trials=1, jobs=1, folds=2, set="epochs=30", store=store, quiet=True)
    return sweep.load(sweep.promote(sweep.run(frame, "y", **options)), store=store), store


@contextmanager
def serving(model):
    predictor, store = model
    with sweep.serve(predictor.name, store=store, port=0, wait=False) as server:
        yield server.url


@contextmanager
def nginx(folder, prefix, upstream):
    """Gives the address under which it serves `upstream` by HTTPS."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "install nginx-light"
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1"
    files = ["-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run([*certify.split(), *files], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    server = re.search(r"```nginx\n(.*?)```", manual, re.S)[1]
    for documented, ours in (
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("/houses/", prefix),
        ("http://127.0.0.1:8000", upstream),
    ):
        assert documented in server
        server = server.replace(documented, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {scratch}\n{server}}}"
    )
    command = [program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            while not (folder / "nginx.pid").exists():  # it is written once the port is open
                assert process.poll() is None
                time.sleep(0.05)
            yield f"https://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()


def execute(page, path, media_type="application/json"):
    page.locator(f"[data-path='{path}']").click()
    request = page.locator(f".opblock:has([data-path='{path}'])")
    request.get_by_label("Request content type").select_option(media_type)
    if media_type == "text/csv":
        expect(request.locator("textarea")).to_have_value(re.compile("^size,pool,"))
    request.get_by_role("button", name="Execute").click()
    answer = request.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text(re.compile('"predictions".*"(large|small)"', re.S))
    expect(answer).not_to_contain_text("unseen")


@pytest.mark.parametrize(("commoner", "rarer"), SPELLINGS)
def test_yes_and_no_are_spelt_as_in_the_table(commoner, rarer):
    frame = pd.DataFrame({"x": [commoner, commoner, rarer] * 20, "y": np.arange(60) % 7 / 3})
    (detected,) = read_table(frame, ReadOptions(target="y")).inputs
    column, typical, _ = detected.column.fit(detected, np.arange(60))
    assert trained_on(column, {"x": typical}) == f"`{commoner}`, `{rarer}`"


@pytest.mark.slow
def test_the_exports_card_spells_them_so_too(model, tmp_path):
    sweep.export(model[0], tmp_path)
    assert re.search(r"`pool` .* `(Yes`, `No|No`, `Yes)`", (tmp_path / "README.md").read_text())


@pytest.mark.slow
def test_the_columns_need_no_click_and_the_examples_run_with_nothing_from_other_hosts(model, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with serving(model) as url:
        page.goto(url)
        rows = page.locator(".info li")
        expect(rows.locator("code:first-child")).to_have_text(["size", "pool", ODD_NAME])
        expect(rows.nth(0)).to_contain_text("1.5 to 9.5")
        expect(rows.nth(1)).to_contain_text(re.compile("Yes, No|No, Yes"))
        assert set(rows.nth(2).locator("code").all_inner_texts()[1:]) == {"*x*, y", "[a](b)|"}
        expect(rows.last).to_be_in_viewport()
        expect(page.locator("[data-path='/predict']")).to_be_in_viewport()
        expect(page.locator(".models").get_by_text("1.5 to 9.5")).to_be_visible()
        execute(page, "/predict")
        execute(page, "/invocations", "text/csv")
    assert all(each.startswith((url, "data:")) for each in asked) and page.errors == []


@pytest.mark.slow
@pytest.mark.parametrize("token", ["", "secret"])
@pytest.mark.parametrize("prefix", ["/", "/models/houses/"])
def test_docs_work_behind_a_proxy_with_tls(model, new_page, tmp_path, monkeypatch, prefix, token):
    monkeypatch.setenv("SWEEP_TOKEN", token)
    login = {"username": "anyone", "password": token} if token else None
    page, asked = new_page(ignore_https_errors=True, http_credentials=login), []
    page.on("request", lambda request: asked.append(request.url))
    with serving(model) as upstream, nginx(tmp_path, prefix, upstream) as url:
        for entrance in ("", "docs/"):
            page.goto(url + entrance)
            expect(page.locator(".info ul")).to_be_visible()
            assert page.url == f"{url}docs"
        execute(page, "/predict")
        stranger = new_page(ignore_https_errors=True).request
        assert stranger.get(f"{url}openapi.json").status == (401 if token else 200)
    # A browser lets plain HTTP to 127.0.0.1 pass, so its console alone would miss mixed content.
    assert all(each.startswith((url, "data:")) for each in asked) and f"{url}predict" in asked
    assert page.errors == []
