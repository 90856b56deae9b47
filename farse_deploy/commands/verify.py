import math
from dataclasses import asdict
from typing import Any

import click

from farse_deploy.commands import console, options


@click.command()
@click.argument("bundle")
@options.backend
@options.device
@options.placement
@options.json_path
def verify(
    bundle: str, backend: str | None, device: str, placement: str | None, json_path: str | None
) -> None:
    """Check that a device gives BUNDLE's answers, layer by layer.

    It exits with status 3 if a layer is off by more than the tolerance for its precision.

    \b
    Example:
      farse-deploy verify cars --device NPU
    """
    from farse_runtime import verify as checking
    from farse_runtime.backends.placement import choose_placement
    from farse_runtime.bundle import Bundle

    opened = Bundle(bundle)
    verdict = checking.verify(opened, choose_placement(opened.network, backend, device, placement))
    figures: dict[str, Any] = asdict(verdict) | {"passed": not verdict.failures}
    for layer in figures["layers"]:  # JSON has no infinity.
        layer["error"] = layer["error"] if math.isfinite(layer["error"]) else None
    console.report(checking.render(verdict), figures, json_path)
    if verdict.failures:
        raise SystemExit(console.CHECK_FAILED)
