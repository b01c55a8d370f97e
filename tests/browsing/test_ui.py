import os
import signal
import socket
from html import unescape
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

import sweep
from sweep.messages import printable
from sweep.tracking import runs
from sweep.tracking.text import markdown


@given(st.text() | st.text("<>[]()*_`$&#;!\\:.wx ~|"))
def test_markdown_keeps_text_as_text(text):
    written = markdown(text)
    assert unescape(written) == printable(text) and not set(written) & set("<>[]*_`$\\~|\n")


@pytest.mark.parametrize("state", ["complete", "pruned", "diverged", "failed"])
def test_only_complete_trials_rank_and_only_failures_fail(hostile, state):
    run = runs.trial_run(hostile.record, hostile.trials[0].but(state=state))
    assert any(key == runs.RANKED_BY for key, *_ in run.metrics) == (state == "complete")
    assert (run.status == "FAILED") == (state == "failed") and run.tags["state"] == state


def test_a_busy_port_is_bad_input(hostile):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(sweep.InputError, match=rf"Port {port} cannot be used.*--port"):
            sweep.ui(port=port, browser=False, store=hostile.folder.store)


def test_a_teams_server_gets_a_link_with_no_password(hostile, altered, monkeypatch):
    folder = altered(hostile, []).folder
    folder.save_record(hostile.record.but(server="http://127.0.0.1:1"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:secret@127.0.0.1:1/")
    monkeypatch.setattr("webbrowser.open", (links := []).append)
    opened = sweep.ui(store=folder.store)
    assert links == [opened.url] and not opened.is_serving
    assert opened.url.startswith(f"http://127.0.0.1:1/#/experiments/{folder.experiment_id()}/runs?")


def check_leaderboard(page, result):
    """Every column is in the window, with no scrolling, and the runs are best first."""
    best, score = result.ranked[0], f"metrics.`val_{result.metric}`"

    def cell(row, column):
        return page.locator(f'.ag-row[row-index="{row}"] [col-id="{column}"]')

    expect(cell(0, "attributes.`Run Name`").get_by_role("link")).to_have_text(result.winner.name)
    expect(cell(0, "tags.`winner`")).to_have_text("true")
    expect(cell(0, score)).to_have_text(str(result.winner.val[result.metric]))
    row = int(result.winner.name == "ensemble")
    shown = {f"params.`{key}`": best.params[key] for key in ("optimizer", "lr", "epochs")}
    shown |= {"params.`layers`": len(best.params["widths"]), "tags.`state`": "complete"}
    for column, value in shown.items():
        expect(cell(row, column)).to_have_text(str(value))
        expect(cell(row, column)).to_be_in_viewport(ratio=0.95)


@pytest.mark.slow
def test_the_printed_link_needs_no_click_and_ctrl_c_leaves_nothing(swept, start, page):
    result = swept("regression")
    ui = start("sweep", "ui", result.name, "--no-browser", "--store", result.folder.store)
    url = ui.stdout.readline().strip()
    (server,) = psutil.Process(ui.pid).children(recursive=True)
    assert {own.laddr.ip for own in server.net_connections()} == {"127.0.0.1"}
    page.goto(url)
    check_leaderboard(page, result)
    expect(page.locator('.ag-header-cell[col-id="metrics.`val_r2`"]')).to_be_in_viewport()
    page.reload()
    check_leaderboard(page, result)

    page.get_by_role("link", name=result.winner.name, exact=True).click()
    plot = page.locator("img[src$='predictions.png']").element_handle()
    page.wait_for_function("image => image.naturalWidth > 500", arg=plot)
    page.go_back()
    check_leaderboard(page, result)

    page.locator("label:has(input[value=CHART])").click()
    expect(page.locator(".scatterlayer path.js-line").first).to_be_attached()
    for title in ("loss/val", "lr vs. val_rmse", "Parallel Coordinates"):
        expect(page.get_by_role("heading", name=title).first).to_be_in_viewport()

    ui.send_signal(signal.SIGINT)
    assert "Traceback" not in ui.communicate(timeout=60)[1] and ui.returncode == 130
    assert not server.is_running()


@pytest.mark.slow
def test_the_description_leads_to_the_leaderboard_and_the_report(hostile, page):
    """As in plain `mlflow ui`, where nothing has prepared the browser."""
    with sweep.ui("hostile", browser=False, store=hostile.folder.store) as opened:
        site = f"http://{urlsplit(opened.url).netloc}"
        assert httpx.get(f"{site}/sweep/other", trust_env=False).status_code == 404
        page.goto(f"{site}/#/experiments/{hostile.folder.experiment_id()}")
        record = hostile.record
        expect(page.get_by_text(f"{record.target} from {record.data.name}")).to_be_visible()
        board, report = (
            page.get_by_role("link", name=name, exact=True).get_attribute("href")
            for name in ("Leaderboard", "Report")
        )
        page.goto("about:blank")
        page.goto(f"{site}/{board}")
        page.get_by_label("Close", exact=True).last.click()  # MLflow's assistant, on a first visit
        check_leaderboard(page, hostile)
        page.goto(f"{site}/{report}")
        expect(page.frame_locator("iframe").locator("#answer")).to_contain_text("Winner")
        page.goto(f"{site}/{report.partition('/artifacts')[0]}")
        expect(page.get_by_text(record.command)).to_be_visible()


@pytest.mark.slow
def test_a_running_sweep_can_be_watched_and_a_killed_ui_leaves_nothing(houses, start, tmp_path):
    options = dict(cwd=tmp_path, env=os.environ | {"SWEEP_STORE": str(tmp_path / "a b#c")})
    small = ["--set", "width=8", "--folds", 1, "--jobs", 1, "--time", "10m"]
    running = start("sweep", "run", houses, "--target", "price", *small, **options)
    assert any("best val" in line for line in running.stderr)
    ui = start("sweep", "ui", "--no-browser", **options)
    site = f"http://{urlsplit(ui.stdout.readline()).netloc}"
    experiment_id = sweep.show(store=tmp_path / "a b#c").folder.experiment_id()
    found = httpx.post(
        f"{site}/api/2.0/mlflow/runs/search",
        json={"experiment_ids": [experiment_id]},
        trust_env=False,
        timeout=60,
    )
    assert found.json()["runs"] and running.poll() is None
    running.terminate()
    running.communicate(timeout=120)
    ui.kill()
    ui.communicate(timeout=60)  # the server shares its standard error, so this waits for both
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{site}/health", trust_env=False)
