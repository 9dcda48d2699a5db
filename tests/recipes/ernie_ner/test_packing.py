from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from oarlock.worker import ernie
from recipes.ernie_ner.text.word_pieces import IGNORED
from tests.support import ROOT
from tests.support.bert import write_bert
from tests.support.gradients import assert_alike, randomise, with_gradients

ROWS = [[5, 6, 7, 8, 9], [10], [11, 0, 12]]  # 0 is [PAD], which a text may spell
LABELS = [[2, IGNORED, 1, 2, IGNORED], [1], [2, 0, 0]]
FAST = SimpleNamespace(fast_operators=True)


def test_packed_rows_give_the_logits_and_gradients_of_upstream_s_padded_ones(tune, tmp_path):
    base, results = write_bert(tmp_path / "lively"), []
    for is_fast in (True, False):
        settings = {"compute": {"fast_operators": is_fast}, "task": {"max_unknown": 1}}
        run = tune(ROOT / "recipes/ernie_ner/sample/dev.conll", base, **settings).run(last="check")
        model, tagger = run.task.build([]).model, run.task.tagger
        assert bool(tagger.packed) == is_fast
        randomise(model)
        model.eval()
        loss = tagger.loss(model, ROWS, LABELS, 0.3)
        logits = tagger.logits(model, ROWS).numpy()
        own = np.concatenate([one[: len(row)] for one, row in zip(logits, ROWS, strict=True)])
        results.append([own, *with_gradients(loss, model.parameters())])
    assert_alike(*results)

    wanted = SimpleNamespace(job=run.task.context.job, config=SimpleNamespace(compute=FAST))
    predicting = replace(tagger, inference=ernie.inference_if_wanted(model, wanted))
    assert predicting.inference
    logits = predicting.infer(model, ROWS)
    assert_alike(
        [np.concatenate([one[: len(row)] for one, row in zip(logits, ROWS, strict=True)])], [own]
    )
