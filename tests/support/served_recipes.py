"""What a server must do with each recipe's sample model. Each check takes a `serving.Client`."""

import io
import wave
from pathlib import Path

import av
import openai
import psutil
import pytest

from tests.support import model_page
from tests.support.command import invoke
from tests.support.model_page import MARKUP


def check_tagger(client):
    text = f"😀😀 Send pea soup to Krakow.\n{MARKUP}"
    with model_page.opened(client) as page:
        page.run(text)
        assert page.texts("#result .text") == [text]
        entities = client.predict(text)[0]["entities"]
        assert page.texts("mark") == [one["text"] for one in entities]
        assert "Krakow" in page.texts("mark")
        page.assert_is_sound()
        page.fill("[name=threshold]", "80")
        page.run()
        assert "from 0 to 1" in page.problem()

    long = "Send pea soup to Krakow. " * 1000
    assert client.predict(long) == invoke("predict", "last", long, "--json").json["predictions"]
    assert client.metric("batch_inputs_sum", lane="long") == 1


def check_export(client, expected):
    """`expected` is an answer of the tagger in Paddle."""
    (answer,) = client.predict(expected["input"])
    assert answer["entities"] == [pytest.approx(one, abs=1e-3) for one in expected["entities"]]
    assert client({"inputs": ["a"], "params": {"threshold": "80"}})[0] == 400
    (worker,) = psutil.Process(client.process.pid).children()
    libraries = " ".join(one.path for one in worker.memory_maps())
    assert ("onnxruntime" in libraries, "libpaddle" in libraries) == (True, False)


def check_classifier(client):
    content = Path("photo.jpg").read_bytes()
    (result,) = client.post(content, {"Content-Type": "image/jpeg"}).json["predictions"]
    Path("notes.jpg").write_text("no photo")
    with model_page.opened(client) as page:
        page.drop("notes.jpg")
        assert (bool(page.problem()), page.texts(".label")) == (True, [])
        page.drop("photo.jpg", f"{MARKUP}.jpg")
        assert (page.problem(), page.texts(".label")) == ("", [result["label"]])
        assert page.browser.each("progress", "one => one.value") == [*result["scores"].values()]
        assert page.browser.evaluate("document.querySelector('#preview').naturalWidth") > 0


def check_sentence_classifier(client):
    (result,) = client.predict(MARKUP)
    with model_page.opened(client) as page:
        page.run(MARKUP)
        assert page.texts(".label") == [result["label"]]
        assert page.texts("#result td:first-child") == [*result["scores"]]


def check_voice(client):
    text = "The tide turned before we reached the harbour."
    wav = client.post({"inputs": [text]}, {"Accept": "audio/wav"}).content
    with wave.open(io.BytesIO(wav)) as sound:
        seconds = sound.getnframes() / sound.getframerate()
    with model_page.opened(client) as page:
        page.run(text)
        assert page.browser.durations() == [pytest.approx(seconds, abs=0.05)]
        page.fill("[name=speed]", "2")
        page.run()
        assert page.browser.durations()[0] < 0.75 * seconds

    with openai.OpenAI(base_url=f"{client.url}/v1", api_key="none", max_retries=0) as theirs:
        speech, asked = theirs.audio.speech, {"model": "tts-1", "voice": "alloy", "input": text}
        assert speech.create(**asked, response_format="wav").content == wav
        with speech.with_streaming_response.create(**asked, speed=0.5) as response:
            response.stream_to_file("slow.mp3")
        with av.open("slow.mp3") as slow:
            assert (slow.format.name, slow.duration / av.time_base > 1.5 * seconds) == ("mp3", True)
        with pytest.raises(openai.BadRequestError, match="no voice"):
            speech.create(**asked | {"voice": "nobody"})
        assert len(theirs.models.list().data) == 1
