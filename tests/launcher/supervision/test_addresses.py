import pytest

from oarlock.protocol.config import Ranks
from oarlock.protocol.errors import UsageError
from oarlock.supervision.ranks import addresses, nodes


@pytest.mark.parametrize(
    "text",
    ["", "here", "29500", ":29500", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536", "0.0.0.0:1"],
)
def test_an_address_needs_one_host_and_a_port(text):
    with pytest.raises(UsageError) as raised:
        addresses.resolve(text)
    assert raised.value.findings[0].code == "bad-address"


def test_one_node_keeps_to_loopback_whatever_the_shell_says(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "eth0")
    chosen, loopback = addresses.variables("127.0.0.1"), addresses.interface_of("127.0.1.1")
    assert (chosen["GLOO_SOCKET_IFNAME"], chosen["NCCL_SOCKET_IFNAME"]) == (
        loopback,
        f"={loopback}",
    )


@pytest.mark.parametrize(
    ("address", "key", "said"),
    [
        (None, "k" * 16, "no address to come to"),
        ("192.0.2.77:1", "k" * 16, "not an address of this machine"),
        ("127.0.0.1:1", "", "OARLOCK_JOIN_KEY is not set"),
        ("127.0.0.1:1", "short", "fewer than 16 characters"),
    ],
)
def test_a_first_node_needs_its_own_address_and_a_key(address, key, said, monkeypatch):
    monkeypatch.setenv("OARLOCK_JOIN_KEY", key)
    with pytest.raises(UsageError, match=said):
        nodes.meeting_place(Ranks(nodes=2, address=address))


def test_a_run_can_resume_at_another_address(monkeypatch):
    monkeypatch.setenv("OARLOCK_JOIN_KEY", "k" * 16)
    monkeypatch.setenv("OARLOCK_ADDRESS", "127.0.0.1:2")
    assert nodes.meeting_place(Ranks(nodes=2, address="192.0.2.77:1")) == ("127.0.0.1", 2)


def test_a_run_of_several_nodes_keeps_its_ranks_on_one():
    assert Ranks(2, 3, "192.0.2.77:1").on_one_node() == Ranks(per_node=6)
