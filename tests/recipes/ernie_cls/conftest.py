import itertools
import json
import warnings
from pathlib import Path

import pytest

with warnings.catch_warnings():  # upstream's imports have deprecations of their own
    warnings.simplefilter("ignore")
    import paddlenlp.transformers  # noqa: F401

from oarlock.worker import BadRecord, Refused
from recipes.ernie_cls.task import ErnieClsTask
from tests.support import ROOT
from tests.support.bert import write_bert
from tests.support.worker import InProcess


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write_bert(tmp_path_factory.mktemp("base") / "bert", labels=["unrelated"], spread=0.1)


@pytest.fixture(scope="module")
def tune(tmp_path_factory, bert):
    def make(data, /, base=bert, paths=None, **changes):
        folder, paths = tmp_path_factory.mktemp("run"), {"train": data, **(paths or {})}
        recipe = ROOT / "recipes/ernie_cls"
        return InProcess(ErnieClsTask, recipe, folder, paths=paths, base=base, **changes)

    return make


@pytest.fixture
def check(tune, tmp_path):
    """Read a folder of files as `--data-only` does. Each is text, bytes or JSON records."""
    numbers = itertools.count()

    def run(files, inside="", **settings):
        folder = tmp_path / f"data{next(numbers)}"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = "\n".join(map(json.dumps, content)) if isinstance(content, list) else content
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Checked(tune(folder / inside, task=settings), folder / inside)

    return run


class Checked:
    def __init__(self, run, path):
        given, bad = {}, []
        try:
            for split, found in run.task.find_splits(path).items():
                records = list(run.task.read(found))
                given[split] = [one for one in records if not isinstance(one, BadRecord)]
                bad += [one for one in records if isinstance(one, BadRecord)]
            run.task.review(given)
        except Refused as refusal:
            run.context.report(*refusal.findings)
        self.examples = given.get("train", [])
        self.rows = [(one.item.text, one.item.label) for one in self.examples]
        self.sizes = {split: len(examples) for split, examples in given.items()}
        self.findings = [*bad, *run.context.findings]
        faults = (one for one in self.findings if getattr(one, "severity", "") != "note")
        self.faults = [(one.code, Path(one.file).name, one.line) for one in faults]
        self.codes = [code for code, *_ in self.faults]

    def said(self, code):
        return "\n".join(f"{one.message}\n{one.fix}" for one in self.findings if one.code == code)
