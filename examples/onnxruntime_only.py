"""Runs a FARSE-CNN bundle with nothing but ONNX Runtime and NumPy. docs/bundles.md explains each step.

python onnxruntime_only.py BUNDLE EVENTS.npz    # the arrays t, x, y and p, in time order
"""

import itertools
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Events = list[tuple[int, int, Any]]  # x, y and features, all of one timestamp


def reach(layer: Any, x: int, y: int) -> Iterator[tuple[tuple[int, int], int]]:
    """The cells that a position reaches, each with its tap."""
    axes = []
    for axis, place, cells in zip((layer["x"], layer["y"]), (x, y), layer["grid"], strict=True):
        spans = (
            (divmod(place + axis["padding"] - tap, axis["stride"]), tap) for tap in range(axis["kernel"])
        )
        axes.append([(cell, tap) for (cell, rest), tap in spans if rest == 0 and 0 <= cell < cells])
    for (column, across), (row, down) in itertools.product(*axes):
        yield (column, row), down * layer["x"]["kernel"] + across


class Network:
    def __init__(self, bundle: Path) -> None:
        self.layers = json.loads((bundle / "layers.json").read_bytes())
        self.rule = json.loads((bundle / "manifest.json").read_bytes())["network"]["dropout_rule"]
        for layer in self.layers:
            layer["sessions"] = [onnxruntime.InferenceSession(bundle / name) for name in layer["graphs"]]
            layer["state"] = {}

    def step(self, t: int, events: Events) -> Events:
        """Takes every (x, y, polarity) of one timestamp, and returns the head's answer, if there is one."""
        outputs: list[Events] = []
        for layer in self.layers:
            inputs, state, out = outputs[layer["source"]] if outputs else events, layer["state"], []
            if layer["kind"] == "Input":
                for x, y, p in inputs:
                    features = {
                        "d": min(1, (t - state.get((x, y), -np.inf)) / 100_000),
                        "p": 1 if p > 0 else -1,
                    }
                    out.append((x, y, np.array([features[name] for name in layer["mode"]], np.float32)))
                    state[x, y] = t
            elif layer["kind"] == "Conv":
                out = self.convolve(layer, inputs)
            elif layer["kind"] == "Pool":
                members = defaultdict(list)
                for x, y, values in inputs:
                    members[next(reach(layer, x, y))[0]].append(values)
                out = [
                    (*cell, (np.mean if layer["mean"] else np.max)(each, axis=0))
                    for cell, each in members.items()
                ]
            elif layer["kind"] == "Dropout":
                for x, y, values in inputs:
                    state[x, y] = state.get((x, y), 0) + 1
                    if (state[x, y] - (self.rule != "last")) % layer["window"] == 0:
                        out.append((x, y, values))
            elif layer["kind"] == "Linear":
                out = [
                    (x, y, layer["sessions"][0].run(None, {"x": values[None]})[0][0])
                    for x, y, values in inputs
                ]
            else:
                branches = (
                    sorted(each, key=lambda event: event[:2]) for each in (inputs, outputs[layer["other"]])
                )
                for (x, y, one), (_, _, two) in zip(*branches, strict=True):
                    out.append((x, y, np.concatenate([one, two]) if layer["concatenate"] else one + two))
            outputs.append(out)
        return outputs[-1]

    def convolve(self, layer: Any, inputs: Events) -> Events:
        sums: dict[tuple[int, int], Any] = {}
        for x, y, values in inputs:
            links = list(reach(layer, x, y))
            for group, session in zip(layer["tap_groups"], layer["sessions"], strict=False):
                if links and links[0][1] in group:
                    terms = session.run(None, {"x": values[None]})[0].reshape(len(group), 1, -1)
                    for cell, tap in links:
                        sums[cell] = sums.get(cell, 0) + terms[group.index(tap)]
        out, zeros = [], np.zeros((1, layer["width"]), np.float32)
        for cell, terms in sums.items():
            h, c = layer["state"].get(cell, (zeros, zeros))
            h, c = layer["state"][cell] = layer["sessions"][-1].run(None, {"terms": terms, "h": h, "c": c})
            if not layer["submanifold"] or any(event[:2] == cell for event in inputs):
                out.append((*cell, h[0]))
        return out


if __name__ == "__main__":
    network, recording = Network(Path(sys.argv[1])), np.load(sys.argv[2])
    rows = zip(*(recording[name].tolist() for name in "txyp"), strict=True)
    for t, together in itertools.groupby(rows, key=lambda row: row[0]):
        for _, _, logits in network.step(t, [row[1:] for row in together]):
            print(t, *logits)
