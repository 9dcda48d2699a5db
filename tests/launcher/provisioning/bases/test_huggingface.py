"""Repositories on a loopback host that answers as Hugging Face does."""

import json
import os
import shutil
import sys

import pytest

from oarlock.common import locations
from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse
from oarlock.provisioning.bases import fetching, sources, transfer
from oarlock.runs import inputs
from tests.launcher.provisioning.bases.test_fetching import failure, fetch, recipe_of
from tests.support.command import call
from tests.support.host import Host

SMALL = {"config.json": b"{}", "vocab.txt": b"[PAD]"}
BAIDU = {**SMALL, "tokenizer_config.json": b"{}", "model_state.pdparams": b"weights"}
NAME = "PaddlePaddle/ernie-3.0-nano-zh"


@pytest.fixture
def ner():
    return recipe_of("ernie_ner")


@pytest.fixture(autouse=True)
def hub(isolated, monkeypatch):
    with Host() as host:
        monkeypatch.setenv("HF_ENDPOINT", host.url)
        for name in ("OARLOCK_MIRROR", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield host


def publish(hub, files, revision="main"):
    hub.files = {f"/{NAME}/resolve/{revision}/{name}": one for name, one in files.items()}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.glob("[!.]*")}


def sharded(stem, suffix):
    shards = {f"{stem}-0000{n}-of-00002.{suffix}": b"shard %d" % n for n in (1, 2)}
    index = {"weight_map": dict(zip("abc", [*shards, *shards], strict=False))}
    return {**SMALL, f"{stem}.{suffix}.index.json": json.dumps(index).encode(), **shards}


LAYOUTS = {
    "Baidu's": BAIDU,
    "Baidu's older": {"model_config.json": b"{}", "vocab.txt": b"a", "model_state.pdparams": b"w"},
    "sharded safetensors": sharded("model", "safetensors"),
    "sharded pdparams": sharded("model_state", "pdparams"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_downloaded_and_carried_offline(hub, ner, layout, tmp_path, monkeypatch):
    publish(hub, {**LAYOUTS[layout], "pytorch_model.bin": b"unwanted"})
    assert contents(fetch(NAME, ner)) == LAYOUTS[layout]
    hub.requests.clear()
    fetching.carry(NAME, ner, tmp_path / "carried", lambda _: None)
    (tmp_path / "carried" / locations.OFFLINE_RECORD).write_text("{}")
    shutil.rmtree(locations.cache())
    monkeypatch.setenv("OARLOCK_OFFLINE", str(tmp_path / "carried"))
    assert (contents(fetch(NAME, ner)), hub.requests) == (LAYOUTS[layout], [])


def test_safetensors_are_preferred_and_a_server_s_fault_is_not_taken_for_their_absence(hub, ner):
    publish(hub, {**BAIDU, "model.safetensors": b"safe"})
    hub.faults = [None, None, None, 403]
    assert "403" in failure(NAME, ner).message
    assert "model_state.pdparams" not in contents(fetch(NAME, ner))


def test_a_repository_without_usable_weights_names_what_was_looked_for(hub, ner):
    publish(hub, {**SMALL, "pytorch_model.bin": b"torch"})
    message = failure(NAME, ner).message
    assert "/model.safetensors\nNor does it have model_state.pdparams, " in message
    (fetching.locate(NAME, ner).folder / "model_state.pdparams").write_text("by hand")
    assert contents(fetch(NAME, ner))["model_state.pdparams"] == b"by hand"


def test_only_the_missing_shard_is_downloaded_later(hub, ner):
    files, last = sharded("model", "safetensors"), "model-00002-of-00002.safetensors"
    publish(hub, {name: one for name, one in files.items() if name != last})
    assert last in failure(NAME, ner).message
    publish(hub, {last: files[last]})
    assert contents(fetch(NAME, ner)) == files


@pytest.mark.parametrize("shard", ["../a.safetensors", "C:a.safetensors", "module.py", 1, None])
def test_an_index_may_list_only_weights_beside_it(hub, ner, shard):
    index = json.dumps({"weight_map": {"a": shard}}).encode()
    publish(hub, {**SMALL, "model.safetensors.index.json": index})
    assert "has no weight_map" in failure(NAME, ner).message
    assert hub.requests[-1][0].endswith(".index.json")


@pytest.mark.parametrize(
    "text",
    [
        f"{NAME}@refs/pr/1",
        f"https://huggingface.co/{NAME}/tree/refs%2Fpr%2F1",
        f"hf.co/{NAME}@refs/pr/1/",
    ],
)
def test_a_pull_request_is_a_revision(hub, ner, text):
    publish(hub, BAIDU, "refs%2Fpr%2F1")
    name = inputs.resolve(
        compose_config(parse(["recipe=ernie_ner", f"model.base={text}"]))
    ).base.name
    assert (name, contents(fetch(name, ner))) == (f"{NAME}@refs/pr/1", BAIDU)


@pytest.mark.parametrize("text", ["a/b/c", "a/b/tree/main", "a/b@", "a/b@../c"])
def test_other_texts_are_no_repository(text):
    assert sources.repository_in(text) is None


def test_the_token_of_hf_auth_login_is_sent_and_nothing_else_is_asked(hub, tmp_path, monkeypatch):
    (tmp_path / "hf").mkdir()
    (tmp_path / "hf/token").write_text("hf_stored\n")
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY")
    publish(hub, BAIDU)
    program = f"""
from pathlib import Path
from oarlock.provisioning.bases import sources, transfer
route = sources.route("https://huggingface.co/{NAME}/resolve/main/vocab.txt")
transfer.download(route, Path("vocab.txt"), lambda *_: None)
from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY
"""
    answer = call(sys.executable, "-c", program, HF_HOME=tmp_path / "hf")
    assert answer.status == 0, answer.err
    ((_, headers),) = hub.requests
    assert (headers["Authorization"], headers["User-Agent"]) == ("Bearer hf_stored", "oarlock")


def test_the_token_reaches_neither_a_mirror_nor_the_host_of_a_redirect(hub, ner, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    publish(hub, BAIDU)
    with Host() as other:
        other.files = {f"/huggingface.co{path}": one for path, one in hub.files.items()}
        hub.faults = [(302, {"Location": other.url + next(iter(other.files))})]
        shutil.rmtree(fetch(NAME, ner))
        monkeypatch.setenv("OARLOCK_MIRROR", other.url)
        del os.environ["HF_ENDPOINT"]
        fetch(NAME, ner)
    assert {headers.get("Authorization") for _, headers in hub.requests} == {"Bearer hf_secret"}
    assert [headers.get("Authorization") for _, headers in other.requests] == [None] * 6


@pytest.mark.parametrize(
    ("status", "headers", "cause", "fix"),
    [
        (
            401,
            {"X-Error-Code": "GatedRepo"},
            "is gated",
            f"terms at https://huggingface.co/{NAME},",
        ),
        (403, {"X-Error-Code": "GatedRepo"}, "is gated", "hf auth login"),
        (404, {"X-Error-Code": "RevisionNotFound"}, "no such revision", "refs/pr/"),
        (404, {"X-Error-Code": "RepoNotFound"}, "or a repository", "hf auth login"),
        (401, {"X-Error-Message": "Invalid username or password."}, "or a repository", "the name"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "token", "new"),
        (429, {"RateLimit": '"resolvers";r=0;t=9000'}, "rate limit", "later"),
    ],
)
def test_a_refusal_is_explained_at_once(hub, ner, status, headers, cause, fix):
    hub.faults = [(status, headers)]
    finding = failure(NAME, ner)
    assert (cause in finding.message, fix in finding.fix, len(hub.requests)) == (True, True, 1)


def test_a_file_that_hugging_face_says_is_absent_is_passed_over(hub, ner):
    publish(hub, BAIDU)
    hub.faults = [None, None, *[(404, {"X-Error-Code": "EntryNotFound"})] * 2]
    assert contents(fetch(NAME, ner)).keys() == {*SMALL, "model_state.pdparams"}


def test_the_rate_limit_is_waited_out_and_the_user_is_told(hub, ner, monkeypatch):
    pauses, events = [], []
    monkeypatch.setattr(transfer.time, "sleep", pauses.append)
    publish(hub, BAIDU)
    hub.faults = [(429, {"RateLimit": '"resolvers";r=0;t=120'})]
    assert contents(fetching.fetch(NAME, ner, events.append)) == BAIDU
    assert (pauses, "waiting 121 s" in str(events[0])) == ([121], True)
