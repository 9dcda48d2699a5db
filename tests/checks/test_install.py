"""Install with plain pip and no lock, then go from a config file to a served answer."""

import shutil
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support import ROOT
from tests.support.command import call
from tests.support.serving import served

pytestmark = pytest.mark.check

SETTINGS = {
    "fastspeech2": "model.base: starter\ntrain.max_steps: 20",
    "ernie_ner": "model.base: minilm\ntrain.epochs: 3",
    "ernie_cls": "model.base: minilm",
    "hub_image": "model.base: resnet18\ntrain.max_steps: 42",
}


def run(*command):
    answer = call(*command)
    assert answer.status == 0, answer.err + answer.out
    return answer


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def installed(request):
    """The command. Both sources hold the last commit, and not the working tree."""
    with TemporaryDirectory() as name:
        folder, source = Path(name), f"git+{ROOT.as_uri()}"
        venv.create(folder / "venv", with_pip=True)
        pip = folder / "venv/bin/pip"
        if request.param == "wheel":
            run(pip, "wheel", "--no-deps", "--wheel-dir", folder, source)
            (source,) = folder.glob("*.whl")
        run(pip, "install", source)
        yield pip.with_name("oarlock")


@pytest.mark.parametrize("recipe", SETTINGS)
def test_a_config_file_leads_to_a_served_answer(installed, recipe, tmp_path):
    project = tmp_path / "my project"
    data = shutil.copytree(ROOT / "recipes" / recipe / "sample", project / "data")
    config = project / "run.yaml"
    config.write_text(f"recipe: {recipe}\ndata.path: data\n{SETTINGS[recipe]}\n", "utf-8")
    assert run(installed, "finetune", "--config", config, "--json").json["status"] == "ok"

    with served(installed, "serve", "last") as client:
        if recipe == "fastspeech2":
            sound = client.post({"inputs": ["Hello there."]}, {"Accept": "audio/wav"}).content
            assert (sound[:4], len(sound) > 10_000) == (b"RIFF", True)
        elif recipe == "ernie_ner":
            (answer,) = client.predict("Send pea soup to Krakow.")
            assert [one["text"] for one in answer["entities"]] == ["pea soup", "Krakow"]
        elif recipe == "ernie_cls":
            assert client.predict("When will my parcel arrive?")[0]["label"] == "delivery"
        else:
            photo = (data / "stripes/01.jpg").read_bytes()
            (answer,) = client.post(photo, {"Content-Type": "image/jpeg"}).json["predictions"]
            assert answer["label"] == "stripes"
