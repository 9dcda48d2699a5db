from unittest import mock

import numpy as np
import paddle
import pytest

from oarlock.worker import Entry
from recipes.hub_image.pixels import images

WHOLE = {"max_steps": 4, "phases": {"whole": {}}}


def test_the_loader_gives_the_module_s_own_pixels(tune, photos):
    task, file = tune().run(last="check").task, photos / "red/photo 0.png"
    (own,) = task.classifier.value.pixels([images.read(file)])
    np.testing.assert_allclose(task.loader.begin(file), own, atol=1e-6)


@pytest.mark.parametrize("draw", ["random.random()", "float(paddle.rand([1]))"])
def test_transforms_that_draw_numbers_run_in_the_main_thread(tune, module, draw):
    code = (module / "module.py").read_text()
    lines = (
        "import random, threading\n"
        "        assert threading.current_thread() is threading.main_thread()\n"
        f"        image = image * (0.5 if {draw} < 0.01 else 1)\n"
        "        steps = ["
    )
    (module / "module.py").write_text(code.replace("steps = [", lines))
    one, other = (tune(train=WHOLE, threads=count).run(last="train") for count in (1, 4))
    assert (one.weights_sha256, one.task.loader.side) == (other.weights_sha256, None)


def test_a_step_of_the_head_neither_walks_the_layers_nor_reads_a_file(tune):
    def calls(steps):
        with (
            mock.patch.object(Entry, "arrays", autospec=True, side_effect=Entry.arrays) as reads,
            mock.patch.object(
                paddle.nn.Layer, "state_dict", autospec=True, side_effect=paddle.nn.Layer.state_dict
            ) as walks,
        ):
            tune(train={"max_steps": steps, "eval_every": 99, "phases": phases}).run(last="train")
        return reads.call_count, walks.call_count

    phases = {"head": {"frozen": ["backbone"]}}
    assert calls(2) == calls(8)
