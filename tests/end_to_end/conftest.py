"""These tests drive the real command, in the real environments."""

import shutil
import signal
import sys
from pathlib import Path

import pytest

from oarlock.tracking import store
from tests.support import TINY
from tests.support.command import call, oarlock
from tests.support.mlflow_server import Relay, mlflow_server


@pytest.fixture(scope="session")
def environments():
    """The user's own cache holds the environments and the bases, so they are fetched once."""
    return Path(oarlock("env", "build", "paddlespeech").out.strip()).parent


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    program = "from oarlock.tracking import store; store.embedded().connect()"
    assert call(sys.executable, "-c", program, OARLOCK_HOME=folder).status == 0
    return folder / "mlflow.db"


@pytest.fixture(autouse=True)
def home(tmp_path, environments, empty_store, monkeypatch):
    """An OARLOCK_HOME and an OARLOCK_CACHE of the test's own, with awkward names."""
    home, cache = tmp_path / "我的 home, [1] 50% #2", tmp_path / "cache"
    home.mkdir()
    shutil.copy(empty_store, home)  # making the tables takes seconds
    cache.mkdir()
    for name in ("envs", "bases"):
        (environments.parent / name).mkdir(exist_ok=True)
        (cache / name).symlink_to(environments.parent / name)
    monkeypatch.setenv("OARLOCK_HOME", str(home))
    monkeypatch.setenv("OARLOCK_CACHE", str(cache))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)
    return home


@pytest.fixture(autouse=True)
def ctrl_c_works():
    """A shell ignores SIGINT in its background jobs, and the command would inherit that."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def recipe(tmp_path):
    """A copy of the tiny recipe, and a function that edits its code."""
    folder = shutil.copytree(TINY, tmp_path / "mine")

    def edit(old, new):
        source = (folder / "task.py").read_text()
        assert old in source
        (folder / "task.py").write_text(source.replace(old, new))

    return edit


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory, environments):
    """The result of the tiny recipe's default run."""
    home = tmp_path_factory.mktemp("unbroken")
    return oarlock(
        "finetune", f"recipe={TINY}", "--json", OARLOCK_HOME=home, MLFLOW_TRACKING_URI=""
    ).json


@pytest.fixture
def mlflow():
    """Call this for a client of the embedded store."""
    return lambda: store.embedded().connect()


@pytest.fixture(scope="session")
def server_port(tmp_path_factory, empty_store):
    with mlflow_server(tmp_path_factory.mktemp("server"), empty_store) as port:
        yield port


@pytest.fixture
def server(server_port, home, monkeypatch):
    """Runs go to a real server, through this relay."""
    with Relay(server_port) as relay:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield relay
