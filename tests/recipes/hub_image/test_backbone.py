import shutil

import numpy as np
import pytest

from recipes.hub_image.model import backbone
from recipes.hub_image.model.classifier import Classifier
from recipes.hub_image.pixels import images


@pytest.fixture(autouse=True)
def any_number_is_compiled(monkeypatch):
    monkeypatch.setattr(backbone, "_WORTH_COMPILING", 1)


def features(run, files):
    entries = (backbone.stored_features(one, run.task.frozen, run.context) for one in files)
    return np.stack([one.arrays()["features"] for one in entries])


def in_paddle(run, files):
    return np.stack([run.task.classifier.value.features(images.read(one)) for one in files])


def test_features_are_paddle_s_whatever_their_order(tune, photos, tmp_path):
    files = sorted(photos.rglob("*.png"))
    run = tune().run(last="features")
    ahead = features(run, files)
    assert "not-compiled" not in run.codes
    np.testing.assert_allclose(ahead, in_paddle(run, files), atol=1e-5)
    shutil.rmtree(tmp_path / "cache")
    files[3].write_bytes(b"damaged since the check")  # only its own turn may say so
    del files[3]
    assert np.array_equal(features(run, files[::-1])[::-1], np.delete(ahead, 3, 0))


def test_batches_give_an_image_the_same_features_whatever_its_neighbours(
    tune, photos, tmp_path, monkeypatch
):
    monkeypatch.setattr(backbone, "_LARGEST_BATCH", 4)
    files, real = sorted(photos.rglob("*.png")), Classifier.features_of_batch

    def batched(path):
        """As on a GPU, with a kernel whose rounding depends on the row."""
        run, shapes = tune(path, threads=3).run(last="check"), []
        run.task.frozen.value.is_compiled, run.task.frozen.value.is_batched = False, True

        def by_row(pixels):
            shapes.append(pixels.shape)
            rows = np.arange(len(pixels), dtype="float32").reshape(-1, 1, 1, 1)
            return real(run.task.classifier.value, pixels) + 1e-6 * rows

        run.task.classifier.value.features_of_batch = by_row
        found = features(run, sorted(path.rglob("*.png")))
        assert set(shapes) == {(4, 3, 16, 16)}
        shutil.rmtree(tmp_path / "cache")
        return found, len(shapes)

    together, passes = batched(photos)
    assert passes < len(files) / 2
    np.testing.assert_allclose(together, in_paddle(tune().run(last="check"), files), atol=1e-5)
    for file in files[::3]:
        file.unlink()
    assert np.array_equal(batched(photos)[0], np.delete(together, slice(None, None, 3), 0))


def test_a_backbone_that_compiles_to_something_else_stays_in_paddle(tune, photos):
    run, files = tune().run(last="check"), sorted(photos.rglob("*.png"))[:3]
    run.task.weights = {name: one * 2 for name, one in run.task.weights.items()}
    assert np.array_equal(features(run, files), in_paddle(run, files))
    assert "its answers are not Paddle's" in run.finding("not-compiled").message
    sound = tune().run(last="check")
    features(sound, files)
    assert sound.context.cache.misses == len(files)
