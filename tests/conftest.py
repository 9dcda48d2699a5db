import gc
import os
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# These run inside a recipe's environment, through scripts/pytest_inside.py.
collect_ignore = [] if find_spec("paddle") else ["worker", "recipes"]

pytest.register_assert_rewrite("tests.support", "tests.checks.samples")

# The speech recipe's slowest variations get the marker `long`. Each module keeps its basic case.
LONG = {
    "recipes/fastspeech2/test_aligners.py": [
        "test_dtw_finds_mandarin_phones_where_the_synthesiser_put_them",
        "test_a_recorded_speaker_is_learnt_from_a_synthetic_base",
    ],
    "recipes/fastspeech2/test_cutting.py": [
        "test_a_sentence_with_another_word_is_not_trained_on",
        "test_the_clips_can_be_corrected_and_trained_on",
        "test_a_folder_may_hold_recordings_with_either_kind_of_text",
        "test_mandarin_subtitles_cut_by_their_times_and_a_wrong_one_is_set_aside",
    ],
    "recipes/fastspeech2/test_mandarin.py": [
        "test_a_folder_becomes_a_voice_that_says_new_text",
        "test_several_voices_are_tuned_together_and_predict_picks_one",
    ],
    "recipes/fastspeech2/test_world.py": [
        "test_a_base_without_one_gets_a_vocoder_that_learns_and_travels",
        "test_speed_and_pitch_change_only_themselves",
    ],
}


def pytest_itemcollected(item):
    for name in LONG.get(item.nodeid.partition("::")[0].removeprefix("tests/"), ()):
        if not hasattr(item.module, name):
            raise pytest.UsageError(f"tests/conftest.py lists {name}, which {item.path} lacks")
        if item.originalname == name:
            item.add_marker(pytest.mark.long)


def pytest_collection_finish():
    gc.freeze()  # else each full collection searches all of Paddle's or MLflow's modules


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("OARLOCK_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"there is no test data at {folder}; set OARLOCK_TEST_DATA")
    return folder
