"""What Prometheus reads at /metrics. No label takes its value from a caller."""

from collections.abc import Callable, Sized

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from .workers import Worker

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_INPUTS = (1, 2, 4, 8, 16, 32, 64)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.ready = self._gauge("ready", "1 while /ready answers 200")
        self.worker_starts = self._counter("worker_starts", "Workers that were started", "lane")
        self._requests = self._counter("requests", "HTTP requests", "route", "status")
        self._inputs = self._counter("inputs", "Inputs that got a result", "outcome")
        self._waiting = self._gauge("waiting_requests", "Requests in the queue", "lane")
        self._memory = self._gauge("worker_memory_bytes", "Resident memory, or 0", "lane")
        self._request_seconds = self._histogram("request_seconds", "Time to answer", "route")
        self._batch_seconds = self._histogram("batch_seconds", "Time for a batch", "lane")
        self._batch_inputs = self._histogram("batch_inputs", "Inputs in a batch", "lane", _INPUTS)

    def watch_lane(self, lane: str, waiting: Callable[[], Sized], worker: Worker) -> None:
        self._waiting.labels(lane).set_function(lambda: len(waiting()))
        self._memory.labels(lane).set_function(worker.memory)
        self.worker_starts.labels(lane)

    def record_request(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._request_seconds.labels(route).observe(seconds)

    def record_batch(self, lane: str, inputs: int, bad: int, seconds: float) -> None:
        self._inputs.labels("ok").inc(inputs - bad)
        self._inputs.labels("error").inc(bad)
        self._batch_inputs.labels(lane).observe(inputs)
        self._batch_seconds.labels(lane).observe(seconds)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "oarlock", registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, "oarlock", registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, label: str, buckets: tuple[float, ...] = _SECONDS
    ) -> Histogram:
        return Histogram(name, meaning, [label], "oarlock", registry=self.registry, buckets=buckets)
