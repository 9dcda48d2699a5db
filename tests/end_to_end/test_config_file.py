import html
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import TINY
from tests.support.command import invoke


@pytest.mark.long
def test_a_run_from_a_file_is_used_by_its_name_and_repeated_from_another_folder(monkeypatch):
    shutil.copytree(TINY, "my project/mine")
    settings = "recipe: mine\ndata.path: mine/points.txt\nmodel.base: half\nrun.name: first\n"
    Path("my project/run.yaml").write_text(settings + "train: {epochs: 2}")
    first = invoke("finetune", "--config", "my project/run.yaml", "seed=3", "--json").json

    words = ["data.path=my project/mine/points.txt", "compute.threads=1"]
    assert "test/error" in invoke("evaluate", "first", *words).out

    Path("my project/run.yaml").unlink()
    monkeypatch.chdir("/")
    command = re.search(r"<code>oarlock (finetune .*?)</code>", Path(first["report"]).read_text())
    again = invoke(*shlex.split(html.unescape(command[1])), "--json").json
    assert again["weights_sha256"] == first["weights_sha256"]
