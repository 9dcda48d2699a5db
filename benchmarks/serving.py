"""Measure `oarlock serve` beside the release's, with a tagger trained from minilm on the sample."""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count, cycle, islice
from typing import Any

import psutil

from benchmarks.running import ROOT
from benchmarks.speed import installs
from oarlock.supervision.watchdog import cpu_seconds
from oarlock.tracking import server

CLIENTS, MANY_CLIENTS = 8, 32
LONG_CHARACTERS = 400_000
SENTENCES = (
    "Send two bowls of pea soup to Krakow on Tuesday.",
    "Could you bring some apple pie to our office in Lisbon before Friday?",
    "No rice today, thanks.",
    "We ordered fried noodles on Monday, and they still have not reached Osaka.",
    "Please cancel the order for Sunday.",
    "My sister in Nairobi would like three lamb pies, a green salad and some bread for Saturday.",
)
# Each side's run, and the options of its `serve`.
SIDES = {
    "release": ("release", []),
    "paddle": ("today", []),
    "paddle, the release's run": ("release", []),
    "onnx": ("today", ["--onnx"]),
    "int8": ("today", ["--int8"]),
}


@dataclass(frozen=True)
class Served:
    port: int
    process: psutil.Process

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(server.HOST, self.port, timeout=300)

    def megabytes(self) -> float:
        processes = (self.process, *self.process.children(recursive=True))
        return round(sum(one.memory_info().rss for one in processes) / 1e6)

    def load(self, clients: int, requests: int) -> dict[str, float]:
        """Each client sends one sentence at a time. No two texts are the same."""
        numbers, cpu, began = count(), cpu_seconds(self.process.pid), time.monotonic()

        def client(_: int) -> int:
            errors = 0
            with closing(self.connect()) as connection:
                while (number := next(numbers)) < requests:
                    text = f"{SENTENCES[number % len(SENTENCES)]} Order {number}."
                    errors += not is_answered(connection, text)
            return errors

        with ThreadPoolExecutor(clients) as pool:
            errors = sum(pool.map(client, range(clients)))
        return {
            "requests_a_second": round(requests / (time.monotonic() - began), 1),
            "cpu_ms_a_request": round(1000 * (cpu_seconds(self.process.pid) - cpu) / requests, 2),
            "errors": errors,
        }

    def seconds_for(self, text: str) -> float:
        began = time.monotonic()
        with closing(self.connect()) as connection:
            if not is_answered(connection, text):
                sys.exit(f"A text of {len(text)} characters was not answered.")
        return round(time.monotonic() - began, 3)

    def behind_a_long_text(self) -> dict[str, float]:
        """Short requests are sent for as long as the long one lasts."""
        text = " ".join(islice(cycle(SENTENCES), LONG_CHARACTERS // 20))[:LONG_CHARACTERS]
        with ThreadPoolExecutor(1) as pool:
            long, waits = pool.submit(self.seconds_for, text), []
            while not long.done():
                time.sleep(0.25)
                waits.append(self.seconds_for(SENTENCES[0]))
        return {"long_seconds": long.result(), "slowest_short_seconds": max(waits)}


def is_answered(connection: http.client.HTTPConnection, text: str) -> bool:
    body = json.dumps({"inputs": [text]}).encode()
    try:
        connection.request("POST", "/invocations", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        return False
    (result,) = json.loads(answer)["predictions"] if response.status == 200 else [{}]
    return result.get("input") == text and "entities" in result


@contextmanager
def served(words: Sequence[str], variables: Mapping[str, str]) -> Iterator[Served]:
    port = server.choose_port(0)
    command = [sys.executable, "-m", "oarlock", "serve", *words, "--port", str(port)]
    with subprocess.Popen(command, env={**os.environ, **variables}, stdout=sys.stderr) as process:
        try:
            while not server.answers(port):
                if process.poll() is not None:
                    sys.exit(f"{' '.join(command)} failed.")
                time.sleep(0.2)
            yield Served(port, psutil.Process(process.pid))
        finally:
            process.terminate()


def oarlock(*words: str, variables: Mapping[str, str]) -> Any:
    command = [sys.executable, "-m", "oarlock", *words, "--json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env={**os.environ, **variables}))


def measure(names: Sequence[str], requests: int, rounds: int, soak: int) -> dict[str, Any]:
    code = {"release": installs.release(), "today": {}}
    training = ("finetune", "recipe=ernie_ner", "tracking.log_model=false")
    runs = {side: oarlock(*training, variables=one)["run_dir"] for side, one in code.items()}
    if {"onnx", "int8"} & set(names):
        oarlock("export", runs["today"], "--int8", variables={})
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(served([runs[run], *words], code.get(name, {})))
            for name, (run, words) in SIDES.items()
            if name in ("release", *names)
        }
        for one in servers.values():
            one.load(CLIENTS, requests // 10)
        # The sides take turns, so that a change in the machine's speed reaches all of them.
        turns = [
            {k: one.load(CLIENTS, requests) for k, one in servers.items()} for _ in range(rounds)
        ]
        results: dict[str, Any] = {}
        for name, one in servers.items():
            each = [turn[name] for turn in turns]
            results[name] = {key: statistics.median(x[key] for x in each) for key in each[0]}
            rate, base = (results[side]["requests_a_second"] for side in (name, "release"))
            results[name] |= {
                "times_the_release": round(rate / base, 2),
                "errors": sum(x["errors"] for x in each),
                "errors_at_32_clients": one.load(MANY_CLIENTS, requests)["errors"],
                "memory_mb": one.megabytes(),
            }
        if soak and "paddle" in servers:
            results["paddle"]["memory_mb_by_requests"] = memory_over(servers["paddle"], soak)
        for name in servers.keys() & {"release", "paddle", "int8"} if soak else ():
            results[name] |= servers[name].behind_a_long_text()
    return results


def memory_over(one: Served, requests: int) -> dict[int, float]:
    step, sizes = requests // 5, {0: one.megabytes()}
    for done in range(step, requests + 1, step):
        if one.load(CLIENTS, step)["errors"]:
            sys.exit("Some requests were not answered.")
        sizes[done] = one.megabytes()
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--requests", type=int, default=600, help="in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--soak", type=int, default=10_000, help="0 also leaves out the long text")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["OARLOCK_HOME"] = home
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        print(json.dumps(measure(given.only, given.requests, given.rounds, given.soak), indent=2))


if __name__ == "__main__":
    main()
