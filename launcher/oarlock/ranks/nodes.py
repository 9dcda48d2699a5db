"""The first node's side: admit the other nodes, and keep them from one attempt to the next."""

import queue
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import Any

from oarlock.observer import Observer
from oarlock.protocol import events
from oarlock.protocol.config import Ranks
from oarlock.protocol.errors import Refused, SetupError, Stopped, UsageError
from oarlock.protocol.events import Event
from oarlock.protocol.findings import Finding, error, note, warning
from oarlock.runs.folder import Run

from . import addresses, faults, link, parcel
from .link import Link, Stranger
from .listening import Listener

_POLL_SECONDS = 0.1


def meeting_place(ranks: Ranks) -> addresses.Address:
    """Raises unless this machine can be the first of several nodes."""
    if not ranks.address:
        message = f"ranks.nodes is {ranks.nodes}, but the other nodes have no address to come to"
        fix = "Add ranks.address=HOST:PORT, with this machine's name or address."
        raise UsageError(error("bad-address", message, fix))
    host, port = addresses.resolve(ranks.address)
    addresses.interface_of(host)
    link.key()
    return host, port


class Node:
    def __init__(self, connection: Link) -> None:
        self.link, self.name = connection, connection.peer_host
        self.is_ready = self.is_lost = False
        self.ranks, self.cpu_seconds = range(0), 0.0
        self._attempt = 0
        self._report: Callable[[Event], None] = lambda event: None

    def start(self, ranks: range, report: Callable[[Event], None], **facts: Any) -> None:
        self._attempt += 1
        self.ranks, self._report, self.cpu_seconds = ranks, report, 0.0
        self.link.send("start", attempt=self._attempt, first_rank=ranks[0], **facts)

    def hear(self, message: Event) -> None:
        if message.get("attempt") != self._attempt:  # the last words of ranks that were stopped
            return
        if message["type"] == "load":
            self.cpu_seconds = message["cpu_seconds"]
        else:
            self._report(message)


class Nodes:
    """Nothing listens before `open`."""

    def __init__(self, run: Run) -> None:
        self._run, self._ranks = run, run.read_job().config.ranks
        self._nodes: list[Node] = []
        self._admitting = Lock()
        self._findings: queue.SimpleQueue[Finding] = queue.SimpleQueue()
        self._listener: Listener | None = None
        self.host = addresses.LOOPBACK

    def open(self) -> None:
        if self._listener or self._ranks.nodes == 1:
            return
        self.host, port = meeting_place(self._ranks)
        self._parcel = parcel.pack(self._run)
        try:
            self._listener = Listener((self.host, port), self._serve)
        except OSError as problem:
            message = f"nothing can listen at {self._ranks.address}: {problem.strerror}"
            fix = "End the program that has the port, or give ranks.address another."
            raise SetupError(error("bad-address", message, fix)) from None

    def gather(self, observer: Observer) -> list[Node]:
        """A node that is still building its environment is waited for past the limit."""
        wanted, address = self._ranks.nodes - 1, self._ranks.address
        deadline = time.monotonic() + self._ranks.wait_seconds
        command = f"`oarlock join {address}`"
        while True:
            present = [node for node in self._nodes if not node.is_lost]
            ready = [node for node in present if node.is_ready]
            self._tell_findings(observer)
            if len(ready) == wanted:
                return ready
            if time.monotonic() > deadline and present == ready:
                message = (
                    f"{wanted - len(ready)} of the other {wanted} node(s) did not join "
                    f"in {self._ranks.wait_seconds:g} s\nThis one listened at {self.host}."
                )
                fix = f"Run {command} on each, and `oarlock resume {self._run.handle}` here."
                raise Stopped(error("nodes-missing", message, fix))
            detail = f"waiting for {wanted - len(ready)} more node(s) to run {command}"
            observer(events.make("progress", detail=detail))
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        """Tell each node how the run ended."""
        if self._listener:
            self._listener.close()
            result = self._run.result()
            errors = (one for one in result.findings if one.severity == "error")
            for node in self._nodes:
                node.link.send("end", **faults.pack(result.exit_status, errors))
                node.link.hang_up()

    def _serve(self, connection: socket.socket) -> None:
        try:
            node = Node(Link(connection))
        except OSError:  # it has gone already
            return
        try:
            node.link.greet(link.key(), is_first_node=True)
            self._nodes.append(node)
            node.link.send("offer", files=self._parcel)
            for message in node.link.messages():
                self._hear(node, message)
        except Stranger as reason:
            said = f"{node.name} was turned away: {reason}"
            self._findings.put(warning("node-refused", said))
        finally:
            node.is_lost = True
            node.link.close()

    def _hear(self, node: Node, message: Event) -> None:
        if message["type"] == "ready":
            self._admit(node, faults.findings_of(message, f"That is on the node {node.name}."))
        elif message["type"] == "declined":
            for found in faults.findings_of(message):
                said = f"{node.name} could not join: {found.message}"
                self._findings.put(replace(warning("node-refused", said), fix=found.fix))
        else:
            node.hear(message)

    def _admit(self, node: Node, findings: list[Finding]) -> None:
        with self._admitting:
            if sum(one.is_ready and not one.is_lost for one in self._nodes) < self._ranks.nodes - 1:
                for finding in [note("node-joined", f"{node.name} has joined"), *findings]:
                    self._findings.put(finding)
                node.is_ready = True
                return
        message = f"the run already has its {self._ranks.nodes} nodes"
        full = error("node-refused", message, "Start a run with a higher ranks.nodes.")
        node.link.send("end", **faults.pack(Refused.exit_status, [full]))
        node.link.hang_up()

    def _tell_findings(self, observer: Observer) -> None:
        while not self._findings.empty():
            event = events.make("finding", finding=self._findings.get().to_json())
            events.append(self._run.events, event)
            observer(event)
