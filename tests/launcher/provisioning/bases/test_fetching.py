import gzip
import hashlib
import io
import json
import pickle
import random
import re
import shutil
import tarfile
import time
import zipfile
from dataclasses import replace
from functools import cache
from urllib.parse import parse_qs, urlsplit

import pytest

from oarlock.common import locations
from oarlock.config.composition import compose_config
from oarlock.config.overrides import parse
from oarlock.protocol import archives
from oarlock.protocol.config import NamedBase
from oarlock.protocol.errors import Refused, SetupError, UsageError
from oarlock.provisioning.bases import checksums, fetching, paddlehub, transfer
from oarlock.provisioning.bases.sources import Route
from oarlock.provisioning.environments import locks
from oarlock.runs import inputs
from tests.support import ROOT
from tests.support.host import Host

WEIGHTS = bytes(range(256)) * 4096
OFFICIAL = "/bj.bcebos.com/paddlenlp/models/transformers/ernie_3.0/ernie_3.0_nano_zh"
NANO, MODULE = "ernie-3.0-nano-zh", "rexnet_1_0_imagenet"


@cache
def recipe_of(name):
    return compose_config(parse([f"recipe={name}"])).config.recipe


@pytest.fixture(scope="module")
def ner():
    return recipe_of("ernie_ner")


@pytest.fixture(autouse=True)
def host(isolated, monkeypatch):
    with Host() as server:
        server.files = {f"{OFFICIAL}.pdparams": WEIGHTS, f"{OFFICIAL}_vocab.txt": b"[PAD]"}
        monkeypatch.setenv("OARLOCK_MIRROR", server.url)
        for name in ("HF_ENDPOINT", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        yield server


def fetch(name, recipe):
    return fetching.fetch(name, recipe, lambda _: None)


def failure(name, recipe):
    with pytest.raises(SetupError) as raised:
        fetch(name, recipe)
    return raised.value.findings[0]


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as tar:
        for name, kind in members:
            entry = tarfile.TarInfo(name)
            entry.type = kind
            tar.addfile(entry, io.BytesIO())
    return stream.getvalue()


def publish_module(host, content, **newest):
    needs = {"name": MODULE, "paddle_version": "[2.0.0, 99.0.0]", "hub_version": "[-1.0.0, 2.4.0]"}
    releases = [("1.9.0", "old"), ("1.10.0", "new")]
    data = [{**needs, "version": v, "url": f"https://cdn.test/{n}.tar.gz"} for v, n in releases]
    data[-1] |= newest
    host.files["/paddlepaddle.org.cn/paddlehub/search"] = json.dumps(
        {"status": 0, "data": data}
    ).encode()
    host.files["/cdn.test/new.tar.gz"] = content


def test_a_base_is_downloaded_once_with_progress(host, ner):
    events = []
    folder = fetching.fetch(NANO, ner, events.append)
    assert (folder / "ernie_3.0_nano_zh.pdparams").read_bytes() == WEIGHTS
    assert (1.0, 1.0, "MB") in [(one["done"], one["total"], one["unit"]) for one in events]
    assert (fetch(NANO, ner), len(host.requests)) == (folder, 2)


def test_a_broken_transfer_is_retried_from_where_it_ended(host, ner):
    host.faults = ["cut", 503, "cut"]
    assert (fetch(NANO, ner) / "ernie_3.0_nano_zh.pdparams").read_bytes() == WEIGHTS
    ranges = [headers.get("Range") for _, headers in host.requests[:4]]
    assert ranges == [None, "bytes=524288-", "bytes=524288-", "bytes=786432-"]


def test_a_file_that_changed_meanwhile_is_not_pieced_together(host, ner):
    host.faults = ["cut", 403]
    assert "403" in failure(NANO, ner).message
    host.files[f"{OFFICIAL}.pdparams"] = b"new" * 300000
    assert (fetch(NANO, ner) / "ernie_3.0_nano_zh.pdparams").read_bytes() == b"new" * 300000


def test_later_downloads_are_held_to_the_checksum_first_seen(host, ner):
    fetch(NANO, ner)
    shutil.rmtree(locations.cache())
    host.files[f"{OFFICIAL}.pdparams"] = b"other"
    assert "when first seen" in failure(NANO, ner).message


def test_a_published_checksum_is_verified(host, ner):
    def with_checksum(content):
        url = f"https:/{OFFICIAL}.pdparams#md5={hashlib.md5(content).hexdigest()}"
        return replace(ner, bases={"one": NamedBase("", urls=[url])})

    assert fetch("one", with_checksum(WEIGHTS)).is_dir()
    assert "not the published" in failure("one", with_checksum(b"other")).message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        (b"\xef\xbb\xbf\r\n<script>location='/login'</script>", "web page"),
        (b"<?xml version='1.0'?><Error>NoSuchKey</Error>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (pickle.dumps({"w": b"x" * 99}, protocol=4)[:50], "cut short"),
    ],
)
def test_what_is_plainly_not_the_file_is_not_remembered_as_it(host, ner, content, cause):
    host.files[f"{OFFICIAL}.pdparams"] = content
    assert cause in failure(NANO, ner).message
    host.files[f"{OFFICIAL}.pdparams"] = WEIGHTS
    assert fetch(NANO, ner).is_dir()


def test_hugging_face_s_endpoint_token_and_checksum_are_used(host, ner, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"{host.url}/hf/")
    monkeypatch.setenv("HF_TOKEN", "secret")
    for name in ("config.json", "vocab.txt", "model.safetensors"):
        host.files[f"/hf/me/mine/resolve/v1/{name}"] = b"same"
    host.extra_headers = {"X-Repo-Commit": "1", "ETag": '"' + "0" * 64 + '"'}
    assert "not the published" in failure("me/mine@v1", ner).message
    host.extra_headers["ETag"] = f'"{hashlib.sha256(b"same").hexdigest()}"'
    assert len(list(fetch("me/mine@v1", ner).glob("[!.]*"))) == 3
    host.extra_headers = {}
    fetch(NANO, ner)
    tokens = {path.startswith("/hf/"): one.get("Authorization") for path, one in host.requests}
    assert tokens == {True: "Bearer secret", False: None}


def test_an_unsupported_repository_is_refused_before_its_weights_are_asked_for(host):
    recipe, folder = recipe_of("hub_image"), "/huggingface.co/me/{}/resolve/main"
    for kind in ("swin", "vit"):
        host.files[f"{folder.format(kind)}/config.json"] = json.dumps({"model_type": kind}).encode()
        host.files[f"{folder.format(kind)}/model.safetensors"] = WEIGHTS
    for _ in range(2):  # the second time, its config is in the cache
        with pytest.raises(Refused) as raised:
            fetch("me/swin", recipe)
        assert "Its config has model_type swin." in raised.value.findings[0].message
    assert [path.rpartition("/")[2] for path, _ in host.requests] == ["config.json"]
    assert (fetch("me/vit", recipe) / "model.safetensors").read_bytes() == WEIGHTS


@pytest.mark.parametrize(
    ("recipe", "name", "folder"),
    [
        ("hub_image", "resnet18", "resnet18-e9f60932"),
        ("hub_image", MODULE, "rexnet_1_0_imagenet-b62fb03a"),
        ("ernie_ner", "minilm", "minilm-c3c215d9"),
        ("ernie_ner", "google-bert/bert-base-cased", "google-bert_bert-base-cased-6b525875"),
    ],
)
def test_the_release_s_downloads_of_a_base_are_still_found(recipe, name, folder):
    assert fetching.locate(name, recipe_of(recipe)).folder.name == folder


def test_a_proxy_is_honoured(host, ner, monkeypatch):
    monkeypatch.setenv("OARLOCK_MIRROR", "http://127.0.0.1:1")
    monkeypatch.setenv("HTTP_PROXY", host.url)
    host.files = {f"http://127.0.0.1:1{path}": content for path, content in host.files.items()}
    assert fetch(NANO, ner).is_dir()


def test_an_unreachable_host_fails_fast_and_files_can_be_put_in_by_hand(ner, monkeypatch):
    monkeypatch.setenv("OARLOCK_MIRROR", "http://me:secret@127.0.0.1:1")
    started, finding = time.monotonic(), failure(NANO, ner)
    assert time.monotonic() - started < 5
    assert f"http://127.0.0.1:1{OFFICIAL}.pdparams" in finding.message
    assert "Bases from another host: bert-base-chinese." in finding.message
    folder = fetching.locate(NANO, ner).folder
    assert (
        f"at {folder}/ernie_3.0_nano_zh.pdparams by hand, or name a mirror in OARLOCK_"
        in finding.fix
    )
    for name in ("ernie_3.0_nano_zh.pdparams", "ernie_3.0_nano_zh_vocab.txt"):
        (folder / name).write_text("mine")
    assert fetch(NANO, ner) == folder
    finding = failure("bert-base-chinese", ner)
    assert f"on this machine: {NANO}." in finding.message


@pytest.mark.parametrize(
    ("recipe", "language", "offered"),
    [
        ("ernie_ner", "zh", "bert-base-chinese"),
        ("ernie_ner", "en", "minilm"),
        ("hub_image", "any", "dinov2-small"),
        ("fastspeech2", "en", "starter"),
        ("fastspeech2", "zh", None),
    ],
)
def test_a_failed_default_offers_a_base_for_its_language(host, recipe, language, offered):
    declared, host.faults = recipe_of(recipe), [403]
    finding = failure(declared.default_base[language], declared)
    assert re.findall(r"model\.base=(\S+)", finding.fix) == ([offered] if offered else [])
    assert ("Bases" in finding.message) == bool(offered)


def test_the_newest_release_of_a_module_is_looked_up_and_unpacked(host):
    publish_module(host, archive((f"./{MODULE}/module.py", tarfile.REGTYPE)))
    assert (fetch(MODULE, recipe_of("hub_image")) / MODULE / "module.py").is_file()
    query = parse_qs(urlsplit(host.requests[0][0]).query)
    lock = locks.pins(ROOT / "envs/paddlehub/cpu.lock")
    assert query.pop("environments")[:2] == ["python_version", "platform_version"]
    assert query == {
        "word": [MODULE],
        "type": ["module"],
        "hub_version": [lock["paddlehub"]],
        "paddle_version": [lock["paddlepaddle"]],
    }


@pytest.mark.parametrize(
    ("needs", "taken"),
    [
        ({"paddle_version": "[3.0.0, 99.0.0]"}, "old"),
        ({"paddle_version": "[1.8.0,2.5.2]"}, "old"),
        ({"hub_version": "[-1.0.0, 1.8.3]"}, "old"),
        ({"paddle_version": "[2.6.2, 2.6.2]", "hub_version": ""}, "new"),
        ({"paddle_version": None, "hub_version": "[2.0.0]", "name": MODULE.upper()}, "new"),
    ],
)
def test_a_release_for_another_paddle_or_paddlehub_is_passed_over(host, needs, taken):
    publish_module(host, b"", **needs)
    (search,) = fetching.locate(MODULE, recipe_of("hub_image")).files
    assert paddlehub.look_up(MODULE, search.url) == f"https://cdn.test/{taken}.tar.gz"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 1, "data": None}, "does not list it"),
        ({"status": 0, "data": [{"name": MODULE, "hub_version": "[9,10]"}]}, "for Paddle 2.6.2"),
        ([], "cannot be read"),
    ],
)
def test_a_search_without_a_fitting_release_says_why(host, answer, cause):
    host.files["/paddlepaddle.org.cn/paddlehub/search"] = json.dumps(answer).encode()
    assert cause in failure(MODULE, recipe_of("hub_image")).message


@pytest.mark.parametrize("member", [("../stray", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_an_archive_unpacks_only_inside_its_folder(host, tmp_path, member):
    publish_module(host, archive(member))
    assert failure(MODULE, recipe_of("hub_image")).code == "bad-archive"
    assert not [*tmp_path.rglob("stray"), *tmp_path.rglob("unpacked")]


def test_a_repository_is_told_from_a_mistyped_path(tmp_path):
    def base(text):
        return inputs.resolve(
            compose_config(parse(["recipe=ernie_ner", f"model.base={text}"]))
        ).base

    assert base("https://huggingface.co/me/mine").name == base("me/mine").name == "me/mine"
    (tmp_path / "me").mkdir()
    with pytest.raises(UsageError, match="does not exist"):
        base("me/mine")


def zipped(*members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as writer:
        for member in members:
            writer.writestr(member, "text")
    return stream.getvalue()


def tarred(mode):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode=mode) as tar:
        for name in ("first", "second"):
            entry = tarfile.TarInfo(name)
            entry.size = 512
            tar.addfile(entry, io.BytesIO(b"weights " * 64))
    return stream.getvalue()


def zipped_link():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = 0o120777 << 16
    return zipped(entry)


def with_password():
    content = bytearray(zipped("a"))
    content[content.index(b"PK\x01\x02") + 8] |= 1
    return bytes(content)


BAD_ARCHIVES = {
    "cut between files": ("a.tar", tarred("w")[:1024], "cut short"),
    "damaged header": ("a.tar", tarred("w").replace(b"second", b"sec0nd"), "damaged"),
    "one changed byte": ("a.tgz", gzip.compress(tarred("w"), 0).replace(b"hts", b"htz", 1), "dama"),
    "no files": ("a.tgz", archive(("folder", tarfile.DIRTYPE)), "no files"),
    "file and folder": ("a.zip", zipped("a", "a/b"), "cannot be written"),
    "inner drive": ("a.zip", zipped("a/C:/b"), "outside its folder"),
    "link": ("a.zip", zipped_link(), "is a link"),
    "password": ("a.zip", with_password(), "password"),
}


@pytest.mark.parametrize("fault", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, fault):
    name, content, cause = BAD_ARCHIVES[fault]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(archives.BadArchive, match=cause):
        archives.unpack(tmp_path / name, tmp_path / "out")


def test_a_zip_made_on_windows_is_unpacked(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("folder\\", "folder\\file"))
    archives.unpack(tmp_path / "a.zip", tmp_path / "out")
    assert (tmp_path / "out/folder/file").read_text() == "text"


def test_an_archive_over_the_limits_is_refused_before_it_is_written(tmp_path, monkeypatch):
    entry = tarfile.TarInfo("huge")
    entry.size = archives.LARGEST_BYTES + 1
    (tmp_path / "a.tar").write_bytes(entry.tobuf())
    with pytest.raises(archives.BadArchive, match="over 20 GB"):
        archives.unpack(tmp_path / "a.tar", tmp_path / "out")
    monkeypatch.setattr(archives, "MOST_MEMBERS", 2)
    (tmp_path / "a.zip").write_bytes(zipped(*"abc"))
    with pytest.raises(archives.BadArchive, match="over 2 files"):
        archives.unpack(tmp_path / "a.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_file_put_in_by_hand_can_be_replaced_by_the_right_one(ner):
    folder = fetch(NANO, ner)
    (folder / "ernie_3.0_nano_zh.pdparams").write_text("another")
    assert str(checksums.first_seen_file()) in failure(NANO, ner).message


def test_a_checksum_store_that_an_edit_broke_is_named(ner):
    checksums.first_seen_file().parent.mkdir()
    checksums.first_seen_file().write_text('{"sha256": {"a": "b",}}')
    assert f"{checksums.first_seen_file()} is repaired" in failure(NANO, ner).message


def test_a_part_other_than_the_one_asked_for_is_not_appended(host, ner):
    host.faults = ["cut", 403]
    failure(NANO, ner)
    host.extra_headers = {"Content-Range": f"bytes 0-{len(WEIGHTS) - 1}/{len(WEIGHTS)}"}
    host.requests.clear()
    transfer.download(
        Route(f"{host.url}{OFFICIAL}.pdparams"),
        fetching.locate(NANO, ner).folder / ".ernie_3.0_nano_zh.pdparams.partial",
        lambda *_: None,
    )
    assert [headers.get("Range") for _, headers in host.requests] == ["bytes=524288-", None]


def test_a_compressed_answer_is_not_resumed_at_an_offset_into_its_content(host, tmp_path):
    content = random.Random(0).randbytes(1 << 19).hex().encode()
    host.files["/a"], host.faults = gzip.compress(content), ["cut"]
    host.extra_headers = {"Content-Encoding": "gzip"}
    transfer.download(Route(f"{host.url}/a"), tmp_path / "a", lambda *_: None)
    assert (tmp_path / "a").read_bytes() == content
    assert [headers.get("Range") for _, headers in host.requests] == [None, None]


def test_a_refused_range_with_nothing_to_resume_is_retried(host, ner):
    host.faults = [416]
    assert fetch(NANO, ner).is_dir()


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HTTP_PROXY": "socks5://127.0.0.1:1"}, "SOCKS proxy"),
        ({"HF_ENDPOINT": "https://127.0.0.1:1", "REQUESTS_CA_BUNDLE": "absent.pem"}, "absent.pem"),
        ({"HF_ENDPOINT": "http://127.0.0.1:1", "HF_TOKEN": "secret密"}, "HF_TOKEN"),
    ],
)
def test_a_wrong_setting_is_named(ner, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    message = failure("minilm", ner).message
    assert (cause in message, "secret" in message) == (True, False)
