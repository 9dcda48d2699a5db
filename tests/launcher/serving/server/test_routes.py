import base64
import io
import socket
from importlib import metadata

import av
import numpy as np
import pytest
from werkzeug.datastructures import FileStorage, MultiDict
from werkzeug.test import encode_multipart

from oarlock.serving.server.access import Access
from oarlock.serving.server.limits import Limits
from tests.support.command import wait_for

ONE = {"inputs": ["a"]}
SAY = {"inputs": ["say it"]}
SPEECH = "/v1/audio/speech"


def heard(content):
    """The codec, the seconds and the strongest frequency."""
    with av.open(io.BytesIO(content)) as file:
        (stream,) = file.streams.audio
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(stream)])
        return stream.codec.canonical_name, *measured(samples, stream.rate)


def measured(samples, rate):
    hertz = np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)
    return pytest.approx(len(samples) / rate, abs=0.15), pytest.approx(hertz, abs=2)


def test_the_released_routes_and_errors(serve):
    client = serve()
    assert [client.get(path).content for path in ("/ping", "/health")] == [b"\n"] * 2
    assert client.get("/version").content.decode() == metadata.version("mlflow")
    assert "/invocations" in client.get("/openapi.json").json["paths"]
    assert client.get("/docs").headers["Location"] == "./"
    assert client({"input": "a"}) == (200, [{"input": "a", "label": "A"}])
    assert client.post(b"a", {"Content-Type": "text/plain"}).status == 415
    assert client.post(b"{").json["error_code"] == "BAD_REQUEST"
    status, answer = client({**ONE, "params": {"sped": "2"}})
    assert (status, answer["error_code"]) == (400, "INVALID_PARAMETER_VALUE")
    assert 'no parameter "sped"' in answer["message"]
    assert "speed" in answer["message"]
    assert client({**ONE, "params": {"\ud83d": "2"}})[0] == 400
    assert client({"dataframe_split": {"data": []}}) == (200, {"predictions": []})


def test_options_come_as_strings_numbers_files_or_in_the_query(serve, world):
    client = serve()
    client.predict("a", speed=1.5, voice="", lexicon="data:text/plain;base64,aGk=")
    assert world.options == {"speed": "1.5", "lexicon": b"hi"}
    client.post(b"text\na\n", {"Content-Type": "text/csv"}, "/invocations?speed=2&gateway=x")
    assert world.options == {"speed": "2"}
    assert "opens no file" in client({**ONE, "params": {"lexicon": "words.txt"}})[1]["message"]
    assert client({**ONE, "params": {"speed": [1]}})[0] == 400


def test_a_large_body_is_refused_before_it_is_read(serve):
    client = serve(limits=Limits(body_mb=1, characters=10))
    start = "POST /invocations HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    chunk = f"{1 << 19:x}\r\n{'x' * (1 << 19)}\r\n"
    for rest in (
        "Content-Length: 51000000\r\n\r\n",
        f"Transfer-Encoding: chunked\r\n\r\n{chunk * 3}",
    ):
        with socket.create_connection(("127.0.0.1", client.port), 60) as unfinished:
            unfinished.sendall((start + rest).encode())
            assert unfinished.recv(12) == b"HTTP/1.1 413"
    # A client that reads only after it has sent everything gets the message too.
    assert "--max-body-mb" in client.post(bytes(8 << 20)).json["message"]
    assert "11 characters" in client({"inputs": ["sixsix", "five5"]})[1]["message"]
    assert client({"inputs": [""] * 100_001})[0] == 413
    assert client.post(iter([b'{"inputs":', b'["a"]}'])).status == 200


def test_a_body_that_stops_coming_gives_up_its_place(serve, monkeypatch):
    client = serve(limits=Limits(queue=1))
    stalled = client.begin("POST", "/invocations", b"{", {"Content-Length": "9"})
    wait_for(lambda: client.get("/ready").status == 503)
    stalled.close()
    wait_for(lambda: client.get("/ready").status == 200)
    monkeypatch.setattr("oarlock.serving.server.admission._BODY_PAUSE_SECONDS", 0.01)
    assert client.post(b"{", {"Content-Length": "9"}).status == 408


def test_files_are_posted_as_they_are_or_in_a_form(serve, world):
    client = serve(predict_files=[".jpg"])
    for kind in ("image/heic", "application/octet-stream"):
        answer = client.post(b"pixels", {"Content-Type": kind})
        assert answer.json["predictions"][0]["label"] == "pixels"
    assert client.post(b"x", {"Content-Type": "image/png"}, "/invocations?sped=2").status == 400
    assert client.post(b"x", {"Content-Type": "application/x-www-form-urlencoded"}).status == 415

    def form(*parts):
        files = [(name, FileStorage(io.BytesIO(content), file)) for name, file, content in parts]
        boundary, body = encode_multipart(MultiDict([("speed", "2"), *files]))
        return client.post(body, {"Content-Type": f'multipart/form-data; boundary="{boundary}"'})

    answer = form(("f", "../猫.jpg", b"a\r\n"), ("f", "b.jpg", b"b"), ("lexicon", "l", b"hi"))
    found = [(one["input"], one["label"]) for one in answer.json["predictions"]]
    assert found == [("../猫.jpg", "a\r\n"), ("b.jpg", "b")]
    assert world.options == {"speed": "2", "lexicon": b"hi"}
    assert form().status == 400
    assert client.post(b"x", {"Content-Type": "multipart/form-data"}).status == 400
    assert "error" not in client.predict("photo.jpg")[0]


def test_accept_chooses_between_json_and_sound(serve):
    client = serve()
    wav = base64.b64decode(client.predict("say it")[0]["audio"].partition(",")[2])
    for accept in ("audio/wav", "audio/*", "audio/x-wav, */*", "audio/mpeg;q=0.5, audio/wav"):
        assert client.post(SAY, {"Accept": accept}).content == wav
    mp3 = client.post(SAY, {"Accept": "audio/mpeg"})
    assert (mp3.headers["Content-Type"], heard(mp3.content)) == ("audio/mpeg", ("mp3", 1, 440))
    for accept in ("*/*", "text/html", "application/json, audio/wav;q=0.9"):
        assert "predictions" in client.post(SAY, {"Accept": accept}).json
    for body, status in (({"inputs": ["say", "say"]}, 406), (ONE, 406), ({"inputs": ["bad"]}, 400)):
        assert client.post(body, {"Accept": "audio/wav"}).status == status
    assert client.post(SAY, {"Accept": "audio/midi"}).status == 406


def test_speech_has_each_of_openai_s_formats_and_its_errors(serve, world):
    client = serve()

    def speak(**fields):
        body = {"model": "tts-1", "input": "say it", "voice": "alloy", **fields}
        return client.post(body, path=SPEECH)

    assert (heard(speak().content), world.options) == (("mp3", 1, 440), {})
    for name, codec in {"opus": "opus", "aac": "aac", "flac": "flac", "wav": "pcm_s16le"}.items():
        assert heard(speak(response_format=name).content) == (codec, 1, 440)
    assert measured(np.frombuffer(speak(response_format="pcm").content, "<i2"), 24_000) == (1, 440)
    for voice, name in (("nova", "nova"), ({"id": "ann"}, "ann")):
        speak(voice=voice, speed=1.25, instructions="Be calm.")
        assert world.options == {"voice": name, "speed": "1.25"}
    wrong = {"input": " ", "response_format": ["wav"], "stream_format": "sse", "sped": 2}
    for name, value in wrong.items():
        answer = speak(**{name: value})
        assert (answer.status, answer.json["error"]["param"]) == (400, name)
    statuses = [speak(**one).status for one in ({"voice": "bob"}, {"speed": 9}, {"input": "a"})]
    assert statuses == [400, 400, 404]


def test_a_voice_without_options_takes_openai_s_defaults(serve):
    client, body = serve(predict_options={}), {"input": "say it", "voice": "alloy"}
    assert [client.post({**body, "speed": n}, path=SPEECH).status for n in (1.0, 2)] == [200, 400]


def test_other_sites_are_refused(serve):
    client = serve()
    own = f"localhost:{client.port}"
    for host in (own, "[::1]:9", "127.0.0.1", "LOCALHOST."):
        assert client.post(ONE, {"Host": host}).status == 200
    assert client.post(ONE, {"Host": own, "Origin": f"http://{own}"}).status == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "[x"):
        assert client.get("/", {"Host": host}).status == 403
    for origin in ("https://other.example", "null", "http://localhost:1", ""):
        headers = {"Host": own, "Origin": origin, "Sec-Fetch-Site": "same-origin"}
        assert client.post(ONE, headers).status == 403


def test_behind_a_proxy_any_host_is_taken_but_no_path_and_no_other_site(serve):
    client = serve(Access(is_reachable=True), predict_files=[".jpg"])
    page = {"Origin": "https://model.example"}
    for added in ("Host", "X-Forwarded-Host"):
        assert client.post(ONE, {**page, added: "model.example"}).status == 200
    assert client.post(ONE, {**page, "Sec-Fetch-Site": "same-origin"}).status == 200
    assert client.post(ONE, {**page, "Sec-Fetch-Site": "cross-site"}).status == 403
    assert "not a data URI" in client.predict("photo.jpg")[0]["error"]


def test_a_token_guards_all_but_the_probes_and_the_empty_page(serve):
    client = serve(Access("s3cret"))
    assert {client.get(path).status for path in ("/", "/ping", "/health", "/ready")} == {200}
    assert b"An example." not in client.get("/").content
    assert {client.get(path).status for path in ("/metrics", "/model", "/v1/models")} == {401}
    for given in ("", "s3cret", "Basic s3cret", "Bearer s3cre", "Bearer é"):
        assert client.post(ONE, {"Authorization": given}).status == 401
    assert client.post(ONE, path=SPEECH).json["error"]["code"] == "invalid_api_key"
    assert client.post(ONE, {"Authorization": "bearer s3cret"}).status == 200


def test_callers_cannot_add_labels_to_the_metrics(serve):
    client = serve()
    for number in range(3):
        client.get(f"/secret{number}")
    client.predict("secret", "b")
    assert b"secret" not in client.get("/metrics").content
    assert client.metric("requests_total", route="other", status="404") == 3
    assert client.metric("request_seconds_count", route="/invocations") == 1
    assert client.metric("batch_inputs_sum") == 2
    assert client.get("/model").json["limits"]["queue"] == 128
