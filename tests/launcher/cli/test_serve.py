import pytest

from oarlock.cli import serve
from oarlock.protocol.errors import UsageError
from oarlock.serving.server.access import Access


@pytest.mark.parametrize(
    ("host", "variables", "expected"),
    [
        ("127.0.0.1", {}, Access()),
        ("::1", {"OARLOCK_TOKEN": "abc\r\n"}, Access("abc")),
        ("127.0.0.1", {"OARLOCK_NO_PATHS": "1"}, Access(is_reachable=True)),
        ("0.0.0.0", {"OARLOCK_TOKEN": "abc"}, Access("abc", is_reachable=True)),
        ("0.0.0.0", {"OARLOCK_NO_PATHS": "1"}, "needs a token"),
        ("::", {"OARLOCK_TOKEN": " "}, "needs a token"),
        ("127.0.0.1", {"OARLOCK_TOKEN": "口令"}, "outside ASCII"),
    ],
)
def test_an_address_beyond_loopback_needs_a_token(host, variables, expected, monkeypatch):
    for name in ("OARLOCK_TOKEN", "OARLOCK_NO_PATHS"):
        monkeypatch.setenv(name, variables.get(name, ""))
    if isinstance(expected, Access):
        assert serve._access(host) == expected
    else:
        with pytest.raises(UsageError, match=expected):
            serve._access(host)


def test_localhost_means_the_address_that_the_manual_shows():
    assert serve._address("localhost") == "127.0.0.1"
