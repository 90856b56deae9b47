"""A bundle's weights, loaded where a placement puts them. Many streams share them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from farse_runtime.backends import NATIVE
from farse_runtime.backends.devices import runtime_class
from farse_runtime.backends.onnx_weights import read_constants
from farse_runtime.backends.placement import Placement
from farse_runtime.backends.runtime import Bound, Runtime
from farse_runtime.bundle import Bundle
from farse_runtime.engine import Engine, LayerCount
from farse_runtime.intake import Queue
from farse_runtime.network.families import family_module
from farse_runtime.network.layers import Layer
from farse_runtime.network.network import Network

MAX_THREADS = 256
HALF_WEIGHTS = "float32 with float16 weights"


class Site(NamedTuple):
    """Where work runs, and in what precision."""

    backend: str
    device: str
    precision: str

    def __str__(self) -> str:
        return ", ".join(self)


def describe_work(work: Mapping[str, float]) -> list[str]:
    """Each site, with its share of the FLOPs if there are several."""
    total = sum(work.values()) or 1
    return [site + f": {flops / total:.1%} of the FLOPs" * (len(work) > 1) for site, flops in work.items()]


class Backend:
    """A variant of `like` shares all that it has compiled and packed. `rows` limits it to one static size."""

    def __init__(
        self,
        bundle: Bundle,
        placement: Placement,
        threads: int = 1,
        like: "Backend | None" = None,
        rows: int | None = None,
    ) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
            raise ValueError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
        self.bundle, self.placement, self.threads, self._rows = bundle, placement, threads, rows
        self._family = family_module("farse_runtime", bundle.network.description.family, "engine")
        if not (placement or self._family.NATIVE_THREADS):
            self.threads = 1
        self._runtimes: dict[tuple[str, str], Runtime] = like._runtimes if like else {}
        self._packed: dict[str, Any] = like._packed if like else {}
        self.weights: dict[str, Any] = {}  # for the layers that run natively, at least at times
        for layer in bundle.network.layers:
            place = placement.get(layer.name)
            for graph in layer.graphs if place else []:
                self._runtime(layer.name).prepare(graph, self.static_rows(layer.name))
            if layer.graphs and (not place or place.min_rows > 1):
                self.weights[layer.name] = self._pack(layer)
        self._native = Site(NATIVE, "CPU", self._precision("float32"))
        self.sites = list(dict.fromkeys([*map(self.site, placement), *[self._native] * bool(self.weights)]))

    def new_engine(self, network: Network, queue: Queue) -> Engine:
        return self._family.new_engine(network, queue, self)

    def bind(self, layer: Layer) -> list[Bound]:
        """A placed layer's graphs, tied to new buffers."""
        runtime, rows = self._runtime(layer.name), self.static_rows(layer.name)
        return [runtime.bind(graph, rows) for graph in layer.graphs]

    def static_rows(self, name: str) -> tuple[int, ...]:
        """A placed layer's static sizes; none if its graphs are dynamic."""
        sizes = self._runtime(name).static_rows
        return (self._rows,) if self._rows in sizes and self._rows else sizes

    def site(self, name: str) -> Site:
        """Where a layer runs, thin calls aside."""
        if not (place := self.placement.get(name)):
            return self._native
        return Site(place.backend, place.device, self._precision(self._runtime(name).arithmetic))

    def work(self, counts: list[LayerCount]) -> Counter[str]:
        flops = Counter(dict.fromkeys(map(str, self.sites), 0))
        for count in counts:
            if count.name in self.placement:
                flops[str(self.site(count.name))] += count.placed_flops
            if count.name in self.weights:
                flops[str(self._native)] += count.flops - count.placed_flops
        return flops

    def _precision(self, arithmetic: str) -> str:
        return (
            HALF_WEIGHTS
            if (arithmetic, self.bundle.manifest.precision) == ("float32", "float16")
            else arithmetic
        )

    def _runtime(self, name: str) -> Runtime:
        place = self.placement[name]
        if (key := (place.backend, place.device)) not in self._runtimes:
            self._runtimes[key] = runtime_class(place.backend)(self.bundle, place.device, self.threads)
        return self._runtimes[key]

    def _pack(self, layer: Layer) -> Any:
        if layer.name not in self._packed:
            constants = [read_constants(self.bundle, graph) for graph in layer.graphs]
            self._packed[layer.name] = self._family.pack_layer(layer, constants)
        return self._packed[layer.name]
