import http.client
import re
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from oarlock.protocol.findings import error
from oarlock.tracking.mirror import Mirror
from oarlock.tracking.server import choose_port
from tests.support import TINY, browser
from tests.support.command import OARLOCK, finish, oarlock, start, wait_for
from tests.support.reports import ended, found
from tests.support.runs import new_run

FINETUNE = ("finetune", f"recipe={TINY}", "--json", "train=smoke")


@pytest.mark.long
def test_a_server_that_is_down_costs_no_run_and_gets_it_later(home, mlflow):
    port = choose_port(0)
    address = {"MLFLOW_TRACKING_URI": f"http://me:secret@127.0.0.1:{port}", "NO_PROXY": "127.0.0.1"}
    answer = oarlock(*FINETUNE, **address)
    assert (answer.json["status"], answer.codes[-1]) == ("ok", "tracking-failed")

    ui = start(OARLOCK, "ui", "--port", port)
    try:
        assert any(f"http://127.0.0.1:{port}" in line for line in ui.stderr)
        servers = psutil.Process(ui.pid).children(recursive=True)
        sockets = [
            one
            for process in servers
            for one in process.net_connections()
            if one.status == "LISTEN"
        ]
        assert {tuple(one.laddr) for one in sockets} == {("127.0.0.1", port)}
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/")
            assert b"<title>MLflow</title>" in connection.getresponse().read()
        delivered = oarlock("resume", "last", "--json", **address)
    finally:
        ui.terminate()
        assert finish(ui).status == 0
    assert not [
        one for one in psutil.wait_procs(servers, 10)[1] if one.status() != psutil.STATUS_ZOMBIE
    ]

    assert "tracking-failed" not in delivered.codes
    run = mlflow().get_run(delivered.json["run_id"])
    assert (run.info.status, run.data.metrics["dev/error"]) == (
        "FINISHED",
        answer.json["metrics"]["dev/error"],
    )
    stored = b"".join(file.read_bytes() for file in Path(answer.json["run_dir"]).glob("*.*"))
    assert b"secret" not in stored + answer.err.encode()


@pytest.mark.long
@pytest.mark.skipif(not browser.find(), reason="Chromium is not installed")
def test_ui_opens_on_the_runs_and_a_description_shows_text_as_text():
    typed = "```\n# 标题 ![x](http://127.0.0.1:1/x) <pre><code><b>b</b></code></pre> &lt; $1"
    fix = "<pre><code>\n*it*\n</code></pre>"
    run = ended(found(new_run(), error("bad-label", typed, fix)), "refused", 3)
    assert Mirror(run).finish() == []
    ui = start(OARLOCK, "ui", "--port", choose_port(0))
    try:
        address = next(match[0] for line in ui.stderr if (match := re.search(r"http\S+", line)))
        with browser.started() as page:
            page.open(address, width=1400)
            name = run.read_manifest()["name"]
            wait_for(lambda: name in page.evaluate("document.body.innerText"), 180)
            assert "Judges" not in page.evaluate("document.body.innerText")
            page.evaluate(f"location.href = '{address.replace('?', f'/{run.run_id}?')}'")
            blocks = wait_for(lambda: page.each("pre > code"), 180)
            assert any(f"{typed}\n    {fix}" in one for one in blocks), blocks
            assert page.each("pre img, pre b, pre a") == []
            assert "Refused before training" in page.each("strong")
            assert all(one.startswith((address[:17], "data:", "blob:")) for one in page.requests())
    finally:
        ui.terminate()
        finish(ui)


def test_a_home_that_sqlite_s_address_cannot_hold_is_named(tmp_path):
    assert oarlock("ui", "--json", expect=2, OARLOCK_HOME="a%20b").codes == ["bad-home"]
    assert not (tmp_path / "a b").exists()


def test_a_kill_while_the_store_is_created_leaves_no_broken_one(home, mlflow, tmp_path):
    (home / "mlflow.db").unlink()
    (tmp_path / "temporary").mkdir()
    program = "from oarlock.tracking import store; store.embedded().connect()"
    creation = start(sys.executable, "-c", program, TMPDIR=tmp_path / "temporary")
    wait_for(lambda: [one for one in tmp_path.glob("*/**/mlflow.db") if one.stat().st_size])
    creation.kill()
    finish(creation)
    assert not (home / "mlflow.db").exists()
    assert [one.name for one in mlflow().search_experiments()] == ["Default"]
