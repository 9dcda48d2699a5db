import threading

from tests.support import TINY
from tests.support.worker import InProcess
from tests.tiny.task import LineTask


class InPairs(LineTask):
    """Fails unless its first two examples are prepared at the same time."""

    threaded_stages = ("scale",)

    def __init__(self, context):
        super().__init__(context)
        self.meeting = threading.Barrier(2, timeout=30)

    def scale(self, example):
        if example.line <= 2:
            self.meeting.wait()
        return super().scale(example)


def test_threads_give_the_same_examples_findings_and_counts(tmp_path):
    file, told = tmp_path / "points.txt", []
    file.write_text("".join(f"{2000 + n if n % 7 == 3 else n / 30} 1 2\n" for n in range(30)))
    for kind, threads in ((LineTask, 1), (InPairs, 2)):
        options = {"paths": {"train": file}, "data": {"on_bad": "skip"}}
        run = InProcess(kind, TINY, tmp_path / f"run{threads}", threads=threads, **options).run()
        counts = [(one["computed"], one["reused"]) for one in run.events("prepared")]
        told.append((run.weights_sha256, counts, [str(one) for one in run.context.findings]))
    assert told[0] == told[1]
    assert counts == [(30, 0)]
    assert run.codes.count("too-large") == 4
