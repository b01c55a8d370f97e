"""The OpenAPI document behind `/docs`, made from the model that is being served."""

import csv
import io
from typing import Any

from sweep.model import intervals
from sweep.model.predictor import Predictor
from sweep.serving.http.protocol import CSV, JSON, MOST_BYTES, MOST_ROWS, PARQUET
from sweep.serving.markdown import code, trained_on

Schema = dict[str, Any]
_ROW = {"$ref": "#/components/schemas/Row"}
_MOST_LISTED = 40  # columns; more would push the requests several screens down
_INTERVAL = {
    "name": "interval",
    "in": "query",
    "description": "0.9 adds a lower and an upper bound that hold 90% of the true amounts.",
    "schema": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
}
_ERRORS = {
    "400": {"description": "The body cannot be parsed."},
    "413": {"description": f"Over {MOST_BYTES // 2**20} MiB or {MOST_ROWS:,} rows."},
    "422": {"description": "A column is missing or a value is bad. `detail` names both."},
}


def document(model: Predictor, needs_token: bool) -> Schema:
    example = model.encoder.example
    label: Schema = {"enum": model.classes} if model.classes else {"type": "number"}
    bounds = intervals.COLUMNS if model.intervals else ()
    answer = _object(
        predictions=_array(label),
        **{name: _array({"type": "number"}) for name in bounds},
        probabilities=_array(
            _object(**{name: {"type": "number"} for name in model.target.class_names})
        ),
        warnings=_array({"type": "string"}),
        model={"type": "string"},
        version={"type": ["integer", "null"]},
    )
    scored = {name: {"type": "number"} for name in (*model.task.answer_columns, *bounds)}
    scored["prediction"] = label
    rows = {"schema": {"anyOf": [_ROW, _array(_ROW)]}, "example": example}
    forms = {
        JSON: {"schema": {"type": "object"}, "example": {"dataframe_records": [example]}},
        CSV: {"schema": {"type": "string"}, "example": _as_csv(example)},
        PARQUET: {"schema": {"type": "string", "format": "binary"}},
    }
    spec: Schema = {
        "openapi": "3.1.0",
        "info": {
            "title": model.name,
            "version": str(model.version or "export"),
            "description": _description(model),
        },
        # Relative to this document, so that it holds under any prefix that a proxy adds.
        "servers": [{"url": "."}],
        "paths": {
            "/predict": _post("Predict for one row or a list of rows", {JSON: rows}, answer),
            "/invocations": _post(
                "MLflow's scoring protocol", forms, _object(predictions=_array(_object(**scored)))
            ),
            "/health": _get("The version being served"),
            "/metrics": _get("Prometheus metrics"),
        },
        "components": {"schemas": {"Row": _row(model)}},
    }
    for path in ("/predict", "/invocations") if bounds else ():
        spec["paths"][path]["post"]["parameters"] = [_INTERVAL]
    if needs_token:
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        spec["security"] = [{"token": []}]
    return spec


def _description(model: Predictor) -> str:
    columns, example = model.encoder.columns, model.encoder.example
    cut = ""
    if model.threshold is not None:
        cut = f", which is {code(model.task.positive_name)} from a probability of {model.threshold}"
    lines = [
        f"Predicts {code(model.target.name)}{cut}. Send every column; `null` is a missing value. "
        "The example holds each column's median or most common label.",
        "",
        "In training, the columns held:",
        "",
    ]
    # A list, since Swagger ends a table's cell at a `|` even within a code span.
    for column in columns[:_MOST_LISTED]:
        lines.append(f"- {code(column.name)} ({column.kind}): {trained_on(column, example)}")
    if len(columns) > _MOST_LISTED:
        lines += ["", f"All {len(columns):,} columns are under **Schemas**, at the page's end."]
    return "\n".join(lines)


def _as_csv(row: dict[str, Any]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row.keys(), row.values()])
    return text.getvalue()


def _row(model: Predictor) -> Schema:
    example = model.encoder.example
    columns = {
        column.name: {
            "type": [*column.json_types, "null"],
            "description": f"A {column.kind}. In training: {trained_on(column, example)}.",
            "examples": [example[column.name]],
        }
        for column in model.encoder.columns
    }
    return _object(**columns) | {"required": model.columns}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _post(summary: str, content: Schema, answer: Schema) -> Schema:
    success = {"description": "One answer a row.", "content": {JSON: {"schema": answer}}}
    body = {"required": True, "content": content}
    return {
        "post": {"summary": summary, "requestBody": body, "responses": {"200": success} | _ERRORS}
    }


def _get(summary: str) -> Schema:
    return {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}}}
