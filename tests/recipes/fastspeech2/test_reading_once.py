from collections import Counter
from unittest import mock

import numpy as np
import pytest

from oarlock.worker.runtime.checked_files import listening
from recipes.fastspeech2 import audio
from tests.recipes.fastspeech2.reading import lines, sounds, write
from tests.recipes.fastspeech2.test_dataset import write_m4a


@pytest.mark.parametrize(("table", "probes"), [("labels.txt", 0), ("any name.csv", 1)])
def test_each_file_is_parsed_once_and_hashed_once(check, tmp_path, table, probes):
    files = {}
    for split in ("train", "dev"):
        files |= sounds(*(f"{split}/{n}.wav" for n in range(1, 5)))
        files[f"{split}/{table}"] = lines("{n}|{text}")
    folder, opened = write(tmp_path, files), Counter()
    with listening(lambda name, _: opened.update([name])):
        assert set(check(folder).splits) == {"train", "dev"}
    for name in files:
        assert opened[str(folder / name)] == 2 + probes * name.endswith(table), name


def test_a_phone_s_clip_is_decoded_once(check, tmp_path):
    generator = np.random.default_rng(0)
    for number in (1, 2):
        write_m4a(tmp_path / f"{number}.m4a", generator.normal(0, 0.1, 16000), 16000)
        (tmp_path / f"{number}.txt").write_text(f"Row {number} oars.")
    with mock.patch.object(audio, "_decoded", wraps=audio._decoded) as decoded:
        assert len(check(tmp_path).clips()) == decoded.call_count == 2
    assert [audio.lasts_over(tmp_path / "1.m4a", limit) for limit in (0.5, 2)] == [True, False]
