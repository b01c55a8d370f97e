"""Real servers, on 127.0.0.1."""

import asyncio
import json
import logging
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

import sweep
from sweep.model.predictor import Predictor
from sweep.serving.http import follower
from sweep.serving.http.access import token_for
from sweep.serving.http.batching import Batcher
from sweep.serving.http.protocol import MOST_BYTES, MOST_ROWS, PARQUET
from sweep.tracking.registry import Registry
from tests.copying import copy_of_store

ROW = {"size": 51.5, "rooms": 4, "colour": "Red", "store": 7, "day": "2023-04-08"}
ROWS = [ROW, ROW | {"size": None, "colour": None, "day": "2024-01-31"}]


def connect(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


@contextmanager
def serving(model, **options):
    with sweep.serve(model, port=0, wait=False, **options) as server, connect(server.url) as http:
        yield http


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def begin_post(url, headers):
    """A connection on which the head of a request has been sent."""
    connection = socket.create_connection((url.host, url.port), timeout=120)
    connection.sendall(f"POST /predict HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
    return connection


@pytest.fixture(scope="module")
def model(stored):
    return sweep.load(stored["multiclass"])


@pytest.fixture(scope="module")
def http(stored):
    with serving(stored["multiclass"]) as client:
        yield client


def test_predict_takes_one_row_or_a_list(http, model):
    expected = model.predict(ROWS)
    for body, n in ((ROW, 1), (ROWS, 2), ([], 0)):
        answer = http.post("/predict", json=body).json()
        assert answer["predictions"] == expected["prediction"].tolist()[:n]
        chances = [row["Mid"] for row in answer["probabilities"]]
        assert chances == pytest.approx(expected["probability_Mid"].tolist()[:n], abs=1e-6)
        assert (answer["warnings"], answer["model"]) == ([], "multiclass")


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", lambda f: json.dumps({"dataframe_records": ROWS, "params": {}})),
        ("application/json", lambda f: json.dumps({"dataframe_split": f.to_dict("split")})),  # NaN
        ("application/json; charset=utf-8", lambda f: json.dumps({"instances": ROWS})),
        ("application/json", lambda f: json.dumps({"inputs": ROWS})),
        ("application/json", lambda f: json.dumps({"inputs": f.to_dict("list")})),
        ("text/csv", lambda f: f.to_csv()),
        (PARQUET, lambda f: f.to_parquet()),
    ],
)
def test_invocations_takes_each_of_mlflows_forms(http, model, agree, kind, body):
    content = body(pd.DataFrame(ROWS))
    answer = http.post("/invocations", content=content, headers={"Content-Type": kind})
    agree(answer.json()["predictions"], model.predict(ROWS))


def test_an_unusual_row_is_answered_with_a_warning(http):
    row = ROW | {"colour": "mauve", "size": 1e9}
    for path, body in (("/predict", row), ("/invocations", {"inputs": row})):
        answer = http.post(path, json=body).json()
        assert len(answer["predictions"]) == 1 and len(answer["warnings"]) == 2


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", [ROW, ROW | {"size": "big"}], 422, '"size", row 2'),
        ("/predict", [ROW] * 30 + [ROW | {"day": "soon"}], 422, '"day", row 31'),
        ("/predict", [ROW, {"size": 1}], 422, 'Row 2 has no column "rooms"'),
        ("/predict", ROW | {"colour": ["Red"]}, 422, '"colour", row 1'),
        ("/predict", ROW | {"size": {"a": 1}}, 422, '"size", row 1'),
        ("/predict", [[1, 2]], 422, "Row 1 must be an object"),
        ("/predict", 7, 422, "JSON object"),
        ("/predict", b"", 400, "not JSON"),
        ("/predict", b"\xff{", 400, "not JSON"),
        ("/predict", b"[" * 5000, 400, "not JSON"),
        ("/predict", [{}] * (MOST_ROWS + 1), 413, "100,000 rows"),
        ("/invocations", ROW, 400, "dataframe_records"),
        ("/invocations", {"inputs": [], "instances": []}, 400, "exactly one"),
        ("/invocations", {"dataframe_split": {"data": []}}, 400, '"columns"'),
        ("/invocations", {"dataframe_split": {"columns": ["a"], "data": [[]]}}, 422, "Row 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_cause(http, path, body, status, cause):
    answer = http.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
    assert answer.status_code == status and cause in answer.json()["detail"]


def test_other_media_types_and_methods_are_refused(http):
    for kind, status in (("text/xml", 415), ("text/csv", 400), (PARQUET, 400)):
        answer = http.post("/invocations", content=b"\xff\0", headers={"Content-Type": kind})
        assert answer.status_code == status and answer.json()["message"]
    assert http.get("/predict").status_code == 405


CELLS = st.none() | st.booleans() | st.floats() | st.integers(-(10**400), 10**400) | st.text()
CELLS |= st.sampled_from(
    ["0001-01-01T00:00+23:00", "9999-12-31 23:59:59.9999", "1e999", "²", "\ud800"]
)
VALUES = st.recursive(
    CELLS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*ROW, "columns", "data"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@example(body=ROW | {"day": "0001-01-01T00:00+01:00"}, form=None)
@example(body=ROW | {"day": "9999-12-31T23:59-01:00"}, form=None)
@given(
    body=VALUES | st.builds(lambda k, v: ROW | {k: v}, st.sampled_from([*ROW]), CELLS | VALUES),
    form=st.sampled_from([None, None, "inputs", "dataframe_split", "dataframe_records"]),
)
def test_no_body_gets_a_500_or_a_nan(http, body, form):
    path, body = ("/invocations", {form: body}) if form else ("/predict", body)
    answer = http.post(path, content=json.dumps(body))
    assert answer.status_code in (200, 400, 422)
    json.loads(answer.text, parse_constant=pytest.fail)


def test_a_long_body_is_refused_before_it_is_sent_or_once_it_passes_the_limit(http):
    with begin_post(http.base_url, f"Content-Length: {MOST_BYTES + 1}") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    with begin_post(http.base_url, "Transfer-Encoding: chunked") as connection:
        connection.sendall(b"%x\r\n%s" % (MOST_BYTES + 1, b" " * (MOST_BYTES + 1)))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_waiting_requests_share_one_pass(model, monkeypatch):
    requests = [[ROW | {"size": 40 + i}] * (1 + i % 2) for i in range(5)]
    alone = [model.predict(rows).iloc[:, 1:] for rows in requests]
    passes, outputs = [], model.predict_encoded
    monkeypatch.setattr(
        model, "predict_encoded", lambda *a: passes.append(len(a[0])) or outputs(*a)
    )

    async def ask():
        batcher = Batcher()
        waiting = [batcher.outputs(model, model.encoder.parse(rows)) for rows in requests]
        return await asyncio.gather(*waiting)

    for (_, together), expected in zip(asyncio.run(ask()), alone, strict=True):
        np.testing.assert_allclose(together, expected, atol=1e-6)
    assert passes == [7]


def test_each_of_many_callers_gets_its_own_answer_and_a_bad_one_fails_alone(http, model):
    rows = [ROW | {"size": "big" if i % 5 == 0 else 35 + i / 4} for i in range(120)]
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda row: http.post("/predict", json=row), rows))
    assert [answer.status_code for answer in answers] == [422, 200, 200, 200, 200] * 24
    found = [answer.json()["probabilities"][0]["Mid"] for answer in answers if answer.is_success]
    expected = model.predict([row for row in rows if row["size"] != "big"])["probability_Mid"]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_health_and_single_rows_are_answered_while_a_large_batch_runs(http, monkeypatch):
    begun, release, outputs = threading.Event(), threading.Event(), Predictor.predict_encoded

    def held(self, numbers, *others):
        if len(numbers) == 1000:
            begun.set()
            release.wait(200)
        return outputs(self, numbers, *others)

    monkeypatch.setattr(Predictor, "predict_encoded", held)
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(http.post, "/predict", json=[ROW] * 1000)
        assert begun.wait(120)
        assert http.get("/health").is_success and http.post("/predict", json=ROW).is_success
        assert not large.done()
        release.set()
    assert len(large.result().json()["predictions"]) == 1000


def test_metrics_count_requests_and_rows(http):
    def counts():
        return metric(http, "sweep_rows_total"), metric(http, "sweep_requests_total", status="422")

    rows, refused = counts()
    http.post("/predict", json=ROWS), http.post("/predict", json={})
    assert counts() == (rows + 2, refused + 1)


def test_the_documented_examples_work_as_they_stand(http, model):
    spec = http.get("/openapi.json").json()
    assert list(spec["components"]["schemas"]["Row"]["properties"]) == list(ROW)
    for path in ("/predict", "/invocations"):
        body = spec["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]
        answer = http.post(path, json=body).json()
        assert len(answer["predictions"]) == 1 and not answer.get("warnings")
    table = spec["paths"]["/invocations"]["post"]["requestBody"]["content"]["text/csv"]["example"]
    from_csv = http.post("/invocations", content=table, headers={"Content-Type": "text/csv"})
    assert from_csv.json() == answer


def test_the_advice_for_a_bad_value_works(http):
    assert "null in JSON" in http.post("/predict", json=ROW | {"size": "big"}).json()["detail"]
    assert http.post("/predict", json=ROW | {"size": None}).is_success


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_may_do_without_a_token(host, monkeypatch):
    monkeypatch.setenv("SWEEP_TOKEN", " ")
    assert [token_for(own) for own in ("127.0.0.1", "::1", "localhost")] == [None] * 3
    with pytest.raises(sweep.InputError, match="SWEEP_TOKEN"):
        token_for(host)
    monkeypatch.setenv("SWEEP_TOKEN", "secret")
    assert token_for(host) == "secret"


def test_serve_applies_that_rule_before_it_binds(stored, monkeypatch):
    monkeypatch.setattr(
        "sweep.serving.http.server._bind", lambda *_: pytest.fail("it went on to bind")
    )
    with pytest.raises(sweep.InputError, match="SWEEP_TOKEN"):
        sweep.serve(stored["binary"], host="0.0.0.0")


def test_with_a_token_strangers_learn_only_that_the_server_is_up(stored, monkeypatch):
    monkeypatch.setenv("SWEEP_TOKEN", "secret")
    with serving(stored["binary"]) as http:
        for header in ("Bearer", "Bearer secre", "secret", "Basic !", "Basic c2VjcmV0"):
            assert (
                http.post("/predict", json=ROW, headers={"Authorization": header}).status_code
                == 401
            )
        for path in ("/docs", "/openapi.json", "/metrics", "/invocations"):
            assert http.get(path).status_code == 401
        assert http.get("/health").json() == http.get("/ping").json() == {"status": "ok"}
        assert http.post(
            "/predict", json=ROW, headers={"Authorization": "Bearer secret"}
        ).is_success
        assert http.get("/docs", auth=("anyone", "secret")).is_success


def test_with_no_token_only_this_machines_names_are_answered(http):
    for host, status in (("localhost:1", 200), ("[::1]:1", 200), ("shop.example", 403)):
        assert http.post("/predict", json=ROW, headers={"Host": host}).status_code == status


def test_a_port_in_use_is_reported(http, stored):
    with pytest.raises(sweep.InputError, match="--port"):
        sweep.serve(stored["binary"], port=http.base_url.port)


def test_the_server_follows_the_alias_and_no_request_fails(ranking, shop, tmp_path, monkeypatch):
    monkeypatch.setattr(follower, "POLL_SECONDS", 0.05)
    store = copy_of_store(ranking[0].folder.store, tmp_path / "store")
    result, order, client = (
        sweep.show("regression", store=store),
        ranking[1],
        Registry(store).client,
    )
    row, answers, done, logged = json.loads(shop.iloc[0].to_json()), [], threading.Event(), []
    handler = logging.Handler()
    handler.emit = lambda record: logged.append(record.getMessage())
    sweep.promote(result, trial=order[1], as_="live")
    with serving("live", store=store) as http, ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(follower.log, "handlers", [handler])

        def call():
            while not done.wait(0.005):
                answers.append(http.post("/predict", json=row).raise_for_status().json())

        def serves(version, after_logging):
            eventually(lambda: logged and after_logging in logged[-1])
            n = len(answers)
            eventually(lambda: len(answers) > n + 1 or calling.done())
            assert answers[-1]["version"] == version

        calling = pool.submit(call)
        try:
            sweep.promote(result, trial=order[0], as_="live")
            serves(2, "Now serving live version 2")
            sweep.rollback("live", store=store)
            serves(1, "Now serving live version 1")
            client.create_model_version("live", str(tmp_path))
            client.set_registered_model_alias("live", "champion", "3")
            serves(1, "live/3 cannot be fetched")
            assert metric(http, "sweep_model_stale") == 1
            client.set_registered_model_alias("live", "champion", "2")
            serves(2, "Now serving live version 2")
            store.rename(tmp_path / "away")
            serves(2, "no store")
            assert not store.exists() and "no store" in http.get("/health").json()["problem"]
            (tmp_path / "away").rename(store)
            serves(2, "In step with the registry again")
        finally:
            done.set()
    calling.result()
    expected = {v: sweep.load(f"live/{v}", store=store).predict(row).iloc[0, 0] for v in (1, 2)}
    assert all(a["predictions"] == pytest.approx([expected[a["version"]]]) for a in answers)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_request_in_flight(serve_command, stored, workers):
    body = json.dumps(ROW).encode()
    with serve_command(stored["binary"], "--workers", workers) as (process, url):
        for _ in range(20):  # new connections, so that each worker gets some
            with connect(url) as http:
                http.post("/predict", json=ROW).raise_for_status()
        with connect(url) as http:
            assert metric(http, "sweep_rows_total") == 20
        children = psutil.Process(process.pid).children(recursive=True)
        headers = f"Content-Length: {len(body)}\r\nExpect: 100-continue"
        with begin_post(httpx.URL(url), headers) as connection:
            assert b"100 Continue" in connection.recv(100)  # its handler has begun
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            connection.sendall(body)
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert process.wait(120) == 0
    assert not psutil.wait_procs(children, 30)[1]


@pytest.mark.parametrize("line", [",".join(ROW), ",".join(map(str, ROW.values())) + "\n"])
def test_a_csv_of_one_line_is_refused(http, line):
    answer = http.post("/invocations", content=line, headers={"Content-Type": "text/csv"})
    assert answer.status_code == 400 and "line of column names" in answer.json()["detail"]


@pytest.mark.parametrize("sent", [b"", b'{"size"'])
def test_a_client_that_stalls_is_dropped(http, monkeypatch, sent):
    monkeypatch.setattr("sweep.serving.http.scoring.STALL_SECONDS", 0.2)
    with begin_post(http.base_url, "Content-Length: 1000") as connection:
        connection.sendall(sent)
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")  # read to its close


@pytest.mark.slow
def test_workers_import_nothing_from_the_current_folder(stored, tmp_path, monkeypatch):
    for module in ("sweep", "uvicorn", "torch"):
        (tmp_path / f"{module}.py").write_text("raise SystemExit('the wrong module')")
    monkeypatch.chdir(tmp_path)
    with serving(stored["multiclass"], workers=2) as http:
        assert http.post("/predict", json=ROW).status_code == 200
