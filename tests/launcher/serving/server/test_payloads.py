import io
import json
from types import SimpleNamespace

import pandas
import pytest

from oarlock.serving.server import payloads
from oarlock.serving.server.errors import HttpError
from oarlock.serving.server.limits import MOST_INPUTS, Limits
from oarlock.serving.server.payloads import CSV, JSON, PARQUET
from oarlock.tracking.pyfunc import _signature

RECIPE = SimpleNamespace(predict_options={"voice": ""}, predict_files=[], predict_outputs={})
TEXTS = ["a", "你好 😀", 'b, "c"\nd', "007"]
TABLE = pandas.DataFrame({"note": TEXTS, "text": ["x"] * 4})
ROWS = ("a", 5, None, [], [1, 2.5], ["a", 1], ["a", None], [["a", "b"], ["c", "d"]], {"t": "a"})
RECORDS = [{"t": "a", "u": "b"}, {"u": "c", "t": "d"}, {"u": "e"}]
DOCUMENTS = [
    *({form: one} for form in ("inputs", "instances", "dataframe_records") for one in ROWS),
    {"instances": RECORDS[:2]},
    {"dataframe_records": RECORDS},
    {"dataframe_split": TABLE.to_dict("split")},
    *({"dataframe_split": {"data": one}} for one in (["a"], [["a", 1]], {"t": ["a"]}, 1)),
    {"dataframe_split": {"data": RECORDS, "columns": ["u"]}},
    {"dataframe_split": {"data": [], "columns": ["u"]}},
    {"dataframe_split": ["a"]},
    *({"input": one} for one in ("a", {"t": "a"})),
    {"prompt": "a", "voice": "ann"},
    *({"inputs": TEXTS, "params": one} for one in ({"voice": "ann"}, {"voice": None}, None, [1])),
    {"inputs": ["a"], "client_request_id": 1},
    {"inputs": ["a"], "instances": ["a"]},
    {"words": "a"},
    ["a"],
]
BODIES = [
    *((json.dumps(one).encode(), JSON) for one in DOCUMENTS),
    ('{"inputs": ["é"]}'.encode("utf-8-sig"), f"{JSON}; charset=UTF-8"),
    ('{"inputs": ["é"]}'.encode("cp1252"), JSON),
    (b'{"inputs": ["a"]}', f"{JSON}; charset=latin-1"),
    (TABLE.to_csv(index=False).encode(), CSV),
    (TABLE.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig"), CSV),
    *((one, CSV) for one in (b"", b"t\n", b"t\n007\n\n1.50", b"t,u\n,a\nb", b't\n"a', b"t\n\xe9")),
    (b"id,text\n1,a\nHello,b", CSV),
    (TABLE.to_parquet(), PARQUET),
    (b"a", PARQUET),
]


def texts(values):
    return [one if isinstance(one, str) else None for one in values]


def ours(body, kind):
    try:
        payload = payloads.read(body, kind, {}, RECIPE, Limits())
    except HttpError as problem:
        return problem.status, problem.code if problem.status == 400 else None
    results = [[one, payload.params.get("voice") or ""] for one in texts(payload.values)]
    return 200, results if payload.is_bare else {"predictions": results}


def test_each_body_is_read_as_mlflow_s_server_reads_it():
    from mlflow.exceptions import MlflowException
    from mlflow.models import Model
    from mlflow.pyfunc import PyFuncModel, scoring_server

    def echo(data, params=None):
        return [[one, params["voice"] or ""] for one in texts(data.iloc[:, 0].tolist())]

    described = Model(signature=_signature(RECIPE))
    described.add_flavor("python_function", loader_module="echo")
    model = PyFuncModel(described, SimpleNamespace(predict=echo))

    def theirs(body, kind):
        try:
            answer = scoring_server.invocations(body, kind, model, described.get_input_schema())
        except MlflowException as problem:
            return problem.get_http_status_code(), problem.error_code
        return answer.status, json.loads(answer.response) if answer.status == 200 else None

    assert {one: ours(*one) for one in BODIES} == {one: theirs(*one) for one in BODIES}


@pytest.mark.parametrize("form", ["text\n{0}", "id,text\n1,{0}", ",Text\n0,{0}", "a,text\n{0},b"])
def test_words_for_nothing_are_texts_in_a_csv(form):
    for word in ("NA", "null", "None", "nan", "N/A"):
        assert ours(form.format(word).encode(), CSV) == (200, {"predictions": [[word, ""]]})


def test_a_comma_outside_quotes_is_refused_and_loses_no_words():
    with pytest.raises(HttpError, match=r"line 2.*double quotes"):
        payloads.read(b"text\nHello, world\n", CSV, {}, RECIPE, Limits())


def test_a_parquet_file_without_columns_is_refused():
    pandas.DataFrame().to_parquet(file := io.BytesIO())
    with pytest.raises(HttpError, match="cannot be read"):
        payloads.read(file.getvalue(), PARQUET, {}, RECIPE, Limits())


def test_a_parquet_file_s_row_numbers_are_passed_over():
    table = pandas.DataFrame({"id": [1, 2], "text": ["a", "b"]}, index=["x", "y"])
    assert ours(table.to_parquet(), PARQUET) == (200, {"predictions": [["a", ""], ["b", ""]]})


@pytest.mark.parametrize(
    ("column", "cause"), [(["a"] * (MOST_INPUTS + 1), "inputs"), (["a" * 2000] * 1000, "unpacked")]
)
def test_a_small_parquet_file_that_unpacks_past_a_limit_is_refused(column, cause):
    body = pandas.DataFrame({"text": column}).to_parquet()
    assert len(body) < 20_000
    with pytest.raises(HttpError, match=cause) as caught:
        payloads.read(body, PARQUET, {}, RECIPE, Limits(body_mb=1))
    assert caught.value.status == 413


def test_a_csv_is_read_only_until_it_has_too_many_rows():
    payload = payloads.read(b"text\n" + b"a\n" * 2 * MOST_INPUTS, CSV, {}, RECIPE, Limits())
    assert len(payload.values) == MOST_INPUTS + 1
