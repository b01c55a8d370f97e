import os
import re
import shutil
import signal
import socket
from contextlib import suppress
from html import unescape
from pathlib import Path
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
from sweep.tracking.experiment import Experiment
from sweep.tracking.text import markdown, number
from tests.copying import copy_of_store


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
    """Scores and settings are in the window, with no scrolling, and the runs are best first."""
    best, score = result.ranked[0], f"metrics.`val_{result.metric}`"

    def cell(row, column):
        return page.locator(f'.ag-row[row-index="{row}"] [col-id="{column}"]')

    expect(cell(0, "attributes.`Run Name`").get_by_role("link")).to_have_text(result.winner.name)
    expect(cell(0, "tags.`winner`")).to_have_text("true")
    expect(cell(0, score)).to_have_text(str(result.winner.val[result.metric]).removesuffix(".0"))
    row = int(result.winner.name == "ensemble")
    shown = {f"params.`{key}`": best.params[key] for key in ("optimizer", "lr")}
    shown |= {"params.`widths`": best.spec.shape, "tags.`state`": "complete"}
    shown |= {"metrics.`epochs_trained`": best.epochs_trained}
    for column, value in shown.items():
        expect(cell(row, column)).to_have_text(str(value))
        expect(cell(row, column)).to_be_in_viewport(ratio=0.95)
    for column in (score, f"metrics.`train_{result.metric}`", *shown):
        heading = page.locator(f'.ag-header-cell[col-id="{column}"]')
        expect(heading).to_be_in_viewport(ratio=0.95)
        assert is_shown_whole(heading, column.split("`")[1]), column
    expect(page.locator('[col-id="params.`layers`"], [col-id="params.`epochs`"]')).to_have_count(0)


def is_shown_whole(element, words):
    """Whether these words end before the right edge of everything that could cut them off."""
    script = """(element, words) => {
        const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
        while (texts.nextNode()) {
            const start = texts.currentNode.data.indexOf(words), range = new Range();
            if (start < 0) continue;
            range.setStart(texts.currentNode, start);
            range.setEnd(texts.currentNode, start + words.length);
            for (let box = texts.currentNode.parentElement; box; box = box.parentElement) {
                const edge = box.getBoundingClientRect().right + 0.5;
                const cuts = getComputedStyle(box).overflowX !== "visible";
                if (cuts && range.getBoundingClientRect().right > edge) return false;
            }
            return true;
        }
        return false;
    }"""
    return element.evaluate(script, words)


def reload_until(page, locator):
    """For what is prepared in the background: MLflow's pages do not notice it by themselves."""
    for _ in range(40):
        with suppress(AssertionError):
            return expect(locator).to_be_visible(timeout=5000)
        page.reload()
    pytest.fail(f"{locator} never came")


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


@pytest.mark.slow
def test_the_printed_link_needs_no_click_and_ctrl_c_leaves_nothing(swept, start, page):
    result = swept("regression")
    ui = start("sweep", "ui", result.name, "--no-browser", "--store", result.folder.store)
    url = ui.stdout.readline().strip()
    server, preparer = psutil.Process(ui.pid).children(recursive=True)
    listening = server.net_connections() + preparer.net_connections()
    assert {own.laddr.ip for own in listening} == {"127.0.0.1"}
    page.goto(url)
    check_leaderboard(page, result)
    for column in ("metrics.`val_r2`", "metrics.`n_weights`"):
        expect(page.locator(f'.ag-header-cell[col-id="{column}"]')).to_be_in_viewport(ratio=0.95)
    page.reload()
    check_leaderboard(page, result)

    page.get_by_role("link", name=result.winner.name, exact=True).click()
    plot = page.locator("img[src$='predictions.png']").element_handle()
    page.wait_for_function("image => image.naturalWidth > 500", arg=plot)
    page.go_back()
    check_leaderboard(page, result)

    ui.send_signal(signal.SIGINT)
    assert "Traceback" not in ui.communicate(timeout=60)[1] and ui.returncode == 130
    assert not server.is_running() and not preparer.is_running()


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
        expect(page.get_by_text(printable(record.command))).to_be_visible()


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
    ui.communicate(timeout=60)  # its children share its standard error, so this waits for them
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{site}/health", trust_env=False)


@pytest.fixture(scope="module")
def several(shop, tmp_path_factory):
    """A store with a sweep of version 0.1, a damaged one, and two that are whole."""
    home = tmp_path_factory.mktemp("several")
    store = home / "mlruns"
    shutil.unpack_archive(Path(__file__).parents[1] / "durability" / "stored_sweep.zip", store)
    table = shop.rename(columns={"regression": "sale_price"})
    table.to_csv(path := home / "shop_orders.csv", index=False)
    options = dict(jobs=1, folds=2, set=["epochs=40", "width=8..24"], store=store, quiet=True)
    others = ["binary", "multiclass"]
    sweep.run(path, "sale_price", name="prices", drop=others, trials=8, prune=False, **options)
    options |= dict(drop=["sale_price", "multiclass"], trials=2, ensemble=False)
    sweep.run(path, "binary", name="long", metric="balanced_accuracy", **options)
    damaged = sweep.run(path, "binary", name="damaged", **options).folder
    (damaged.path / "trials" / "trial-000.json").write_text("{")
    return store


@pytest.fixture
def store(several, tmp_path):
    return copy_of_store(several, tmp_path / "mlruns")


@pytest.mark.slow
def test_every_sweep_of_the_store_is_prepared_and_a_damaged_one_stops_none(store, page, capfd):
    prices = sweep.show("prices", store=store)
    with sweep.ui("long", browser=False, store=store) as opened:
        assert len(list(store.rglob("report.html"))) == 1  # the link waited for no other
        page.goto(opened.url)
        check_leaderboard(page, sweep.show("long", store=store))

        link(page, "Experiments").first.click()
        words = f"sale_price from shop_orders · rmse {number(prices.winner.val['rmse'])}"
        row = page.get_by_role("row").filter(has=link(page, "prices"))
        expect(row).to_contain_text(words)
        assert is_shown_whole(row, words) and not is_shown_whole(row, "**[")
        reload_until(page, page.get_by_text("price from table · rmse"))  # that of version 0.1

        link(page, "prices").click()
        check_leaderboard(page, prices)
        reload_until(page, link(page, "Report"))
        link(page, prices.winner.name).click()
        expect(page.locator("img[src$='predictions.png']")).to_be_in_viewport()

        site = f"http://{urlsplit(opened.url).netloc}"
        page.goto(f"{site}/#/models")
        link(page, "stored").click()
        expect(page.get_by_text("Predicts price (an amount) from sqft, bedrooms")).to_be_visible()
        expect(page.get_by_text("sweep serve stored")).to_be_visible()
    assert '"damaged" was not prepared' in capfd.readouterr().err


@pytest.mark.slow
def test_the_best_five_are_charted_and_members_lead_to_their_curves(store, page):
    prices = sweep.show("prices", store=store)
    with sweep.ui("prices", browser=False, store=store) as opened:
        page.goto(opened.url)
        charts_link = link(page, "Charts").get_attribute("href")
        page.locator("label:has(input[value=CHART])").click()
        chart = page.locator(".js-plotly-plot").first
        lines = chart.locator(".scatterlayer path.js-line")
        expect(lines).to_have_count(10)  # MLflow draws each curve both raw and smoothed
        assert len(set(lines.evaluate_all("all => all.map(line => line.style.stroke)"))) == 5
        for trial in prices.ranked[:5]:
            expect(page.get_by_text(f"{trial.name} (loss/val)")).to_be_in_viewport()
        area = chart.locator(".nsewdrag").bounding_box()
        assert area["height"] > 230 and area["width"] > 600
        page.get_by_role("heading", name="loss/val").first.hover()
        page.mouse.wheel(0, 800)  # MLflow draws a chart only once it is in the window
        expect(page.get_by_role("heading", name="Parallel Coordinates")).to_be_in_viewport()

        page.locator('[row-index="7"] label:has(.is-visibility-toggle-checkbox)').click()
        expect(lines).to_have_count(12)
        page.reload()
        expect(lines).to_have_count(12)  # the user's own choice stays
        page.goto("about:blank")
        page.goto(f"http://{urlsplit(opened.url).netloc}/{charts_link}")  # as on any server
        expect(lines).to_have_count(10)

        page.goto(opened.url)
        link(page, "ensemble").click()
        members = [prices.trial(key) for key in prices.outcome.ensemble.members if key != "linear"]
        for member in members:
            shape = member.spec.shape if member.spec.widths else "no hidden layer"
            expect(link(page, member.name).locator("..")).to_contain_text(shape)
        with page.expect_popup() as popup:
            link(page, members[0].name).click()
        expect(popup.value.get_by_role("heading", name=members[0].name)).to_be_visible()

        worst = prices.ranked[-1]
        page.goto(popup.value.url.replace(members[0].run_id, worst.run_id))
        reload_until(page, curves := page.locator("img[src$='curves.png']"))
        page.wait_for_function("image => image.naturalWidth > 500", arg=curves.element_handle())
        expect(curves).to_be_in_viewport(ratio=0.99)


@pytest.mark.slow
def test_after_a_resume_no_link_leads_to_the_old_report(store, page):
    with sweep.ui("prices", browser=False, store=store) as opened:
        page.goto(opened.url)
        site = f"http://{urlsplit(opened.url).netloc}"
        old_link = link(page, "Report").get_attribute("href")
        experiment = Experiment(sweep.show("prices", store=store).folder)
        note = experiment.client.get_experiment(experiment.id).tags[runs.NOTE]
        experiment.client.set_experiment_tag(experiment.id, runs.NOTE, f"{note} Mine.")

        resumed = sweep.resume("prices", trials=2, jobs=1, store=store, quiet=True)
        page.goto(f"{site}/{old_link}")
        expect(page.frame_locator("iframe").get_by_text("has gone on since")).to_be_visible()
        page.goto(opened.url)
        check_leaderboard(page, resumed)
        reload_until(page, link(page, "Report"))
        expect(link(page, "Report").locator("..")).to_contain_text(re.compile("10 trials.*Mine"))
        new_link = link(page, "Report").get_attribute("href")
        assert resumed.outcome.run_id in new_link
        page.goto(f"{site}/{new_link}")
        expect(page.frame_locator("iframe").locator("body")).to_contain_text("trial-009")


@pytest.mark.slow
def test_on_a_teams_server_every_sweep_is_prepared_before_the_command_ends(
    store, shop, run, cli, tmp_path, monkeypatch
):
    home = tmp_path / "home"
    with sweep.ui("long", browser=False, store=store) as server:  # a whole MLflow server
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{urlsplit(server.url).netloc}")
        table = shop[["size", "regression"]]
        results = [run(table, "regression", name=n, set="epochs=5", store=home) for n in "ab"]
        assert "not prepared" not in cli("ui", "a", "--no-browser", "--store", home).stderr
        for result in results:
            experiment = Experiment(result.folder)
            assert "[Report]" in experiment.client.get_experiment(experiment.id).tags[runs.NOTE]
            assert "curves.png" in experiment.run(result.ranked[0].run_id).data.tags[runs.NOTE]
