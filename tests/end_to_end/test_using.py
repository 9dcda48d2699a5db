"""What follows training, from Python, from the command and from MLflow."""

import base64
import gc
import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import oarlock as api
from oarlock.protocol.files import read_json
from tests.support import TINY
from tests.support.command import OARLOCK, invoke, oarlock, wait_for
from tests.support.serving import served

PREDICT = """        for text in inputs:
            yield {"input": text, "label": text.upper()}
"""
AWKWARD = """        import os
        from oarlock.worker import Refused, error

        if self.context.options.get("mood") == "no":
            raise Refused(error("bad-mood", "not today", "Ask again."))
        for text in inputs:
            if output_folder.suffix == ".wav" and "bad" in text:
                self.context.report(error("bad-word", "a bad word", "Mend it.", None, 3))
                yield {"input": text, "error": "a bad word"}
            elif output_folder.suffix == ".wav":
                output_folder.write_text(text)
                yield {"input": text, "audio": str(output_folder), "spoken": "all of it"}
            elif name := self.context.options.get("remark"):
                yield {"input": text, "label": (self.context.working_dir / name).read_text()}
            elif text == "crash":
                os.abort()
            elif text == "bad":
                self.context.report(error("bad-word", "a bad word", "Mend it."))
                yield {"input": text, "error": "a bad word"}
            elif text == "file":
                (output_folder / "a.wav").write_bytes(b"sound")
                yield {"input": text, "audio": str(output_folder / "a.wav")}
            elif text != "skip":
                yield {"input": text, "label": text.upper(), "worker": os.getpid()}
"""


@pytest.fixture
def trained(recipe):
    recipe(PREDICT, AWKWARD)
    settings = {
        "tracking.register": "我的 line@best",
        "+recipe.predict_options": {"mood": "any", "remark": "a file"},
        "+recipe.predict_documents": [".wav"],
        "+recipe.paths": ["remark"],
    }
    result = api.finetune("mine", settings, progress=False).raise_for_status()
    assert [one.message for one in result.findings if one.severity != "note"] == []
    return result


def labels(predictions):
    return [one.get("label") or one["error"] for one in predictions]


def workers(predictions):
    return {one["worker"] for one in predictions if "worker" in one}


def check_one_file_of_all_inputs(model):
    Path("page.txt").write_text("one\ntwo\n\n\nthree\n")
    (whole,) = model.predict(Path("page.txt"), output="out/page.wav")
    assert whole["audio"] == str(Path("out/page.wav").absolute())
    with pytest.raises(api.OarlockError, match="never replaced"):
        model.predict("a", output="out/page.wav")
    assert [one.read_text() for one in Path("out").iterdir()] == ["one\ntwo\n\nthree"]

    Path("bad.txt").write_text("one\n\n\n\nbad\n")
    output = Path("out/bad.wav").absolute()
    feed = model.predictor.reader(output).source("bad.txt")
    (fault,) = model.predictor.tally(feed, output, {}, print).findings
    assert (fault.file, fault.line, output.exists()) == ("bad.txt", 5, False)
    assert labels(model.predict("a", options={"remark": Path("bad.txt")})) == ["one\n\n\n\nbad\n"]


def test_one_worker_answers_everything_in_order_and_is_replaced_when_it_dies(trained):
    with api.load(trained, progress=False) as model:
        texts = [f"t{number}" for number in range(200)]
        first = model.predict([*texts, "bad", None, "z"])
        assert labels(first) == [
            *map(str.upper, texts),
            "a bad word",
            "the input is NoneType, not text",
            "Z",
        ]
        with ThreadPoolExecutor(4) as pool:
            together = [answer for (answer,) in pool.map(model.predict, texts[:20])]
        with pytest.raises(api.OarlockError, match="not today"):
            model.predict("a", options={"mood": "no"})
        with pytest.raises(api.OarlockError, match="a table"):
            model.predict({"text": ["a"]})
        assert together == first[:20] == model.predict(texts[:20])
        (worker,) = workers(first)
        os.kill(worker, signal.SIGKILL)
        assert labels(model.predict("a")) == ["A"]
        with pytest.raises(api.OarlockError, match="SIGABRT"):
            model.predict(["a", "crash"])
        with pytest.raises(api.OarlockError, match=r"1 result\(s\) for 2"):
            model.predict(["skip", "a"])
        check_one_file_of_all_inputs(model)
        endless = model.stream(f"t{number}" for number in range(10**12))
        (worker,) = workers([next(endless)])
    assert not psutil.pid_exists(worker)

    Path("in.txt").write_text("bad\n\nb\n" + "bad\n" * 150 + "crash\nnever\n")
    answer = invoke("predict", "last", "a", "bad", "--input", "in.txt", "--json", expect=1)
    assert labels(answer.json["predictions"]) == [
        "A",
        *["a bad word"] * 2,
        "B",
        *["a bad word"] * 150,
    ]
    faults = [one for one in answer.json["findings"] if one["severity"] == "error"]
    assert (faults[0]["message"], faults[1]["line"], len(faults)) == ("input 2: a bad word", 1, 101)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([OARLOCK, "predict", "last", "--jsonl"], **pipes) as talk:
        for text in ("你好 a", "b"):  # each is answered before the next is written
            print(text, file=talk.stdin, flush=True)
            assert json.loads(talk.stdout.readline())["label"] == text.upper()
    assert talk.returncode == 0


def test_mlflow_s_model_answers_alike_with_the_run_folder_gone(trained, mlflow, home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    import pandas
    from mlflow import pyfunc
    from mlflow.exceptions import MlflowException

    assert trained.registered == "models:/我的 line/1"
    assert api.reproduce(trained, progress=False).registered is None
    shutil.rmtree(trained.run_dir)
    shutil.rmtree("mine")

    for uri in (f"runs:/{trained.run_id}/model", trained.model_uri, "models:/我的 line@best"):
        model = pyfunc.load_model(uri)
        assert labels(model.predict(model.input_example)) == ["1 2"]
    answers = model.predict(["a", "bad", "file"])
    assert labels(answers[:2]) == ["A", "a bad word"]
    assert answers[2]["audio"] == f"data:audio/wav;base64,{base64.b64encode(b'sound').decode()}"
    for form in ("a", {"input": "a"}, pandas.Series(["a"]), pandas.DataFrame({"text": ["a"]})):
        assert model.predict(form) == answers[:1]
    with pytest.raises(MlflowException, match="not today") as refusal:
        model.predict(["a"], {"mood": "no"})
    assert refusal.value.get_http_status_code() == 400
    assert labels(model.predict(["a"], {"remark": "data:text/plain;base64,aGk="})) == ["hi"]
    Path("private.txt").write_text("private")
    with pytest.raises(MlflowException, match="opens no file by its path"):
        model.predict(["a"], {"remark": str(Path("private.txt").absolute())})
    assert model.metadata.metadata["weights_sha256"] == trained.weights_sha256
    del model, refusal
    gc.collect()
    wait_for(lambda: not psutil.pid_exists(answers[0]["worker"]))

    with api.load("models:/我的 line/latest", progress=False) as copy:
        assert labels(copy.predict("a")) == ["A"]
        assert sorted(one.name for one in (copy.run_dir / "model").iterdir()) == [
            "scale.txt",
            "weights.npz",
        ]
        Path("new.txt").write_text("0.1 0.2 1\n0.69 0.52 1.86\n")
        scored = copy.evaluate("new.txt", {"compute.threads": 3, "device": "cpu"})
        assert read_json(Path(scored.run_dir, "job.json"))["decisions"]["threads"] == 3
        assert (list(scored.metrics), scored.data["examples"]) == (["test/error"], {"test": 2})
        assert scored.findings[-1].message.startswith("1 of the 2 test record(s) were in the run's")
        assert copy.evaluate("new.txt", {"train.lr": 1}).findings[0].code == "bad-override"
    checked = api.check(TINY, base="models:/我的 line@best", progress=False)
    assert json.loads(Path(checked.run_dir, "job.json").read_text())["base"]["path"] == str(
        copy.run_dir / "model"
    )
    for absent in (
        "models:/我的 line@other",
        "models:/我的 line/9",
        "models:/nothing/latest",
        "models:/x",
    ):
        with pytest.raises(api.OarlockError, match="not a run's model"):
            api.load(absent)


@pytest.mark.long
def test_a_model_is_registered_later_and_served_through_a_server(recipe, server, mlflow):
    recipe(PREDICT, AWKWARD)
    run = oarlock("finetune", "recipe=mine", "tracking.log_model=false", "--json").json
    assert "model_uri" not in run
    for name in ("line", "line@best"):  # the same version
        assert oarlock("register", "last", name, "--json").json["registered"] == "models:/line/1"
    shutil.rmtree(run["run_dir"])
    assert oarlock("predict", "models:/line@best", "a", "--json", expect=3).codes == [
        "foreign-code"
    ]
    with served(OARLOCK, "serve", "models:/line@best", "--yes") as post:
        status, answer = post({"inputs": ["你好 a", "bad"]})
        assert (status, labels(answer["predictions"])) == (200, ["你好 A", "a bad word"])
        for body in ({"dataframe_records": [{"text": "你好 a"}]}, {"instances": ["你好 a"]}):
            assert post(body)[1]["predictions"] == answer["predictions"][:1]
        assert post({"words": "a"})[0] == 400
        assert workers(post({"inputs": ["b"]})[1]["predictions"]) == workers(answer["predictions"])
    wait_for(lambda: not any(map(psutil.pid_exists, workers(answer["predictions"]))))
