"""A further node's side: take the run from the first node, and get ready to work for it."""

import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import mkdtemp

from oarlock.common import locations, locking
from oarlock.common.observer import Observer, ignore
from oarlock.protocol import events
from oarlock.protocol.errors import OarlockError, Refused, SetupError
from oarlock.protocol.files import write_json
from oarlock.protocol.findings import Finding, error, warning
from oarlock.protocol.job import Request
from oarlock.provisioning import compute
from oarlock.provisioning.environments import builds, declaration
from oarlock.runs import consent
from oarlock.runs.folder import Run
from oarlock.supervision.worker_process import WorkerSetup

from . import addresses, link, messages, placement
from .agent import NodeAgent, first_node_lost
from .link import Link, UnknownPeer
from .messages import Message

WAIT_SECONDS = 600.0

_RETRY_SECONDS, _CONNECT_SECONDS = 0.5, 10


def join(
    address: str,
    paths: Mapping[str, str] | None = None,
    *,
    wait_seconds: float = WAIT_SECONDS,
    ask: consent.Ask = consent.never,
    observer: Observer = ignore,
) -> Run:
    """Return this node's copy of the run once that has ended well. Otherwise raise as it did."""
    target, secret = addresses.resolve(address), link.key()
    with closing(_connect(target, wait_seconds, observer)) as connection:
        try:
            connection.greet(secret, is_first_node=False)
        except UnknownPeer as reason:
            fix = (
                f"Check the address, and that both nodes have one {link.KEY_VARIABLE} and version."
            )
            message = f"{address} cannot be joined: {reason}"
            raise Refused(error("node-refused", message, fix)) from None
        incoming = connection.messages()
        try:
            run = _receive(incoming)
            consent.require(run, ask, trains=True)
            setup, findings = _prepare(run, paths or {}, connection.own_host, observer)
        except OarlockError as problem:
            connection.send(messages.ending("declined", problem.exit_status, problem.findings))
            raise
        connection.send(messages.ending("ready", 0, findings))
        NodeAgent(connection, incoming, setup, observer).run()
    return run


def _connect(target: addresses.Address, wait_seconds: float, observer: Observer) -> Link:
    deadline, name = time.monotonic() + wait_seconds, f"{target[0]}:{target[1]}"
    while True:
        try:
            return Link(socket.create_connection(target, _CONNECT_SECONDS))
        except OSError as problem:
            if time.monotonic() >= deadline:
                message = f"no run answered at {name} in {wait_seconds:g} s\n{problem}"
                fix = "Start it there with ranks.nodes and ranks.address, and check the firewall."
                raise SetupError(error("nodes-missing", message, fix)) from None
        observer(events.progress(f"waiting for a run at {name}"))
        time.sleep(_RETRY_SECONDS)


def _receive(incoming: Iterator[Message]) -> Run:
    offer = next(incoming, None)
    if not offer or offer["type"] != "offer":
        raise first_node_lost()
    locking.claim_cache()
    parent = locations.home() / "joined"
    parent.mkdir(parents=True, exist_ok=True)
    folder = mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-", time.gmtime()), dir=parent)
    return messages.unpack_run(offer["files"], Path(folder))


def _prepare(
    run: Run, paths: Mapping[str, str], own_host: str, observer: Observer
) -> tuple[WorkerSetup, list[Finding]]:
    job = placement.localised(run.read_job(), paths)
    declared, variant = declaration.load(run.environment), run.read_manifest()["environment"]
    here = compute.choose_again(job.config, declared, variant["variant"], job.decisions).decisions
    # Another maths kernel only changes the last bits. Another device could not take part.
    compute.require(replace(here, device=job.decisions.device), declared, variant["variant"])
    findings = []
    if here.mkl_kernel != job.decisions.mkl_kernel:
        message = (
            f"a node lacks MKL's {job.decisions.mkl_kernel} kernel, and uses {here.mkl_kernel}\n"
            "Training is correct, but other machines will not repeat it bit for bit."
        )
        findings.append(warning("node-differs", message, "Use compute.mkl_kernel=default."))
    write_json(run.job, asdict(replace(job, decisions=here)))
    environment = builds.ensure(declared, variant["variant"], observer)
    request = Request("stages", str(run.root), str(locations.cache()))
    return WorkerSetup(environment, request, here, addresses.variables(own_host)), findings
