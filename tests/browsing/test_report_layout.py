"""The report in real browsers: on a phone, on a laptop, on paper and inside MLflow."""

import re
import subprocess
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import sweep
from tests.browsing.firefox import firefox_tab

pytestmark = pytest.mark.slow

PHONE, TABLET, LAPTOP = 390, 820, 1366
A4 = 703  # pixels between the page's margins
QUESTION = "How_satisfied_are_you_with_the_way_in_which_we_handled_"
SECTIONS = ["leaderboard", "size", "training", "hyperparameters", "errors", "columns", "reproduce"]
FAULTS = """(leastPixels => {
  const faults = [], width = document.documentElement.clientWidth;
  const shown = selector => [...document.querySelectorAll(selector)]
    .filter(each => each.getBoundingClientRect().width > 0);
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const each of shown("table, th, td, figure, svg, pre, .bars > *")) {
    const box = each.getBoundingClientRect();
    const room = each.closest("section").getBoundingClientRect();
    const spills = each.tagName != "svg" && each.scrollWidth > each.clientWidth + 1;
    if (spills || box.right > room.right + 1) faults.push(`cut off: ${each.textContent}`);
  }
  for (const text of shown("svg text, .bars span, .confusion :is(th, td)")) {
    const svg = text.closest("svg"), room = svg?.getBoundingClientRect();
    const scale = svg ? room.width / svg.viewBox.baseVal.width : 1;
    const pixels = scale * parseFloat(getComputedStyle(text).fontSize);
    if (pixels < leastPixels) faults.push(`${pixels} pixels high: ${text.textContent}`);
    const box = text.getBoundingClientRect();
    if (svg && (box.left < room.left - 3 || box.right > room.right + 3))
      faults.push(`outside its panel: ${text.textContent}`);
  }
  return faults;
})"""
UNFOLD = "[...document.querySelectorAll('details')].map(each => each.open = true)"


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """19 classes and 25 columns, with long names that begin alike."""
    folder, rng = tmp_path_factory.mktemp("survey"), np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 24))).add_prefix(f"{QUESTION}order_")
    frame["built"] = np.resize(np.arange(1950, 2021, 2), 600)
    groups = pd.qcut(frame.iloc[:, 0], 19, labels=False)
    frame["y"] = [f"Somewhat satisfied with the service at desk {group}" for group in groups]
    options = dict(trials=12, jobs=1, folds=2, set=["epochs=4", "width=200"], quiet=True)
    sweep.run(frame, "y", name="survey", metric="balanced_accuracy", store=folder, **options)
    return sweep.report("survey", output=folder, store=folder)


@pytest.fixture(scope="module", params=["regression", "binary", "survey"])
def report(request, swept, tmp_path_factory):
    if request.param == "survey":
        return request.getfixturevalue("survey")
    store = swept(request.param).folder.store
    return sweep.report(request.param, output=tmp_path_factory.mktemp("report"), store=store)


def test_it_reads_at_any_width(report, page):
    page.goto(report.as_uri())
    page.evaluate(UNFOLD)
    for width in (360, PHONE, 620, TABLET, 980, LAPTOP):
        page.set_viewport_size({"width": width, "height": 800})
        least_pixels = 10 if width >= PHONE else 9.5
        assert page.evaluate(f"{FAULTS}({least_pixels})") == [], width
        assert page.locator("#leaderboard").get_by_role("img").count() == 1
    first, _, third, *_ = (each.bounding_box() for each in page.locator("#training svg").all())
    assert first["y"] == third["y"]  # a laptop has room for three panels in a row
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4, "height": 1000})
    assert page.evaluate(f"{FAULTS}(8)") == []


def test_a_table_of_six_numbers_fits_a_phone(survey, page):
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.goto(survey.as_uri())
    head = "<tr><th>on the test rows</th>" + '<th class="n">precision</th>' * 6
    row = "<tr><td>gradient boosting</td>" + '<td class="n">123,456</td>' * 6
    add = "(section, table) => section.insertAdjacentHTML('beforeend', table)"
    page.locator("#answer").evaluate(add, f'<table id="six">{head}{row}</table>')
    assert page.evaluate(f"{FAULTS}(10)") == []
    for cell in page.locator("#six .n").all():
        assert cell.bounding_box()["height"] < 22  # on one line


def test_every_chart_says_what_it_shows(report, page):
    page.goto(report.as_uri())
    charts = page.locator("svg:visible, .bars").all()
    assert len(charts) > 10
    for chart in charts:
        expect(chart).to_have_role("img")
        expect(chart).to_have_accessible_name(re.compile(r"\w+ \w+ .*\d"))


def test_long_names_years_and_what_is_left_out(survey, page):
    page.goto(survey.as_uri())
    for names, n in ((".bars span", 20), (".confusion [scope=col]", 19), ("[scope=row]", 19)):
        assert len(set(page.locator(names).all_inner_texts())) == n
    page.evaluate(UNFOLD)
    text = page.locator("main").inner_text()
    assert "1950 to 2020, mean 19" in text
    assert "These 20 matter most, of the model's 25 columns." in text
    assert re.search(r"Wide layers.*25 columns became (\d+) inputs: 25 plain numbers; ", text)


def test_a_phone_lists_the_cells_of_a_large_confusion_matrix(survey, page):
    page.goto(survey.as_uri())
    cell = page.locator(".confusion td.wrong").first
    added = "cell => getComputedStyle(cell, '::after').content"
    assert cell.evaluate(added) == "none"
    page.set_viewport_size({"width": PHONE, "height": 800})
    assert cell.get_attribute("data-predicted") in cell.evaluate(added)
    assert page.locator(".confusion td:empty:visible").count() == 0


def test_paper_has_what_is_folded_away_and_splits_no_figure(survey, page, tmp_path):
    page.goto(survey.as_uri())
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    command = ["pdftotext", "-layout", tmp_path / "report.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    pages = [" ".join(each.split()) for each in printed.split("\f")]
    for part in ("1950 to 2020", "one_hot_max:", "These are the best of 12 trials."):
        assert any(part in each for each in pages), part
    for top, bottom in (
        ("Confusion matrix", "got the right class"),
        ("Which columns matter", "These 20 matter most"),
        ("How the best trials trained", "epoch epoch epoch"),
    ):
        assert any(top in each and bottom in each for each in pages), top


def test_the_links_lead_to_their_sections_inside_mlflow(hostile, page):
    with sweep.ui("hostile", browser=False, store=hostile.folder.store) as opened:
        site = f"http://{urlsplit(opened.url).netloc}"
        page.goto(opened.url)  # which keeps MLflow's assistant from covering the page
        page.wait_for_url("**/runs*")
        page.goto(f"{site}/#/experiments/{hostile.folder.experiment_id()}")
        link = page.get_by_role("link", name="Report", exact=True).get_attribute("href")
        page.goto(f"{site}/{link}")
        frame = page.frame_locator("iframe")
        for section in [*SECTIONS, SECTIONS[-1]]:  # a link must work twice in a row, too
            frame.locator("h1").scroll_into_view_if_needed()
            frame.get_by_role("link", name=section).click()
            expect(frame.locator(f"#{section} h2")).to_be_in_viewport(timeout=10_000)
            expect(frame.locator("h1")).not_to_be_in_viewport()


def test_the_links_work_from_the_keyboard(survey, page):
    page.goto(survey.as_uri())
    page.get_by_role("link", name="Columns").press("Enter")
    expect(page.locator("#columns h2")).to_be_in_viewport(timeout=10_000)


def test_it_reads_in_firefox(survey, tmp_path):
    with firefox_tab(tmp_path) as tab:
        for width in (PHONE, LAPTOP):
            tab.open(survey.as_uri(), width)
            tab.evaluate(UNFOLD)
            assert tab.evaluate("innerWidth") == width
            assert tab.evaluate(f"{FAULTS}(10)") == []
            assert tab.evaluate("document.querySelector('.bars i').offsetWidth") > 200
            tab.click('a[href="#columns"]')
            top = tab.evaluate("document.querySelector('#columns').getBoundingClientRect().top")
            assert abs(top) < 50
