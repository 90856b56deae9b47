"""Settles what a run starts from: its network, its classes and its first weights."""

import warnings

from farse_export.weights import Trained
from farse_runtime.network.description import Description
from farse_runtime.network.network import HEAD, STABILITY, Network
from farse_training.module import EventModule, new_module
from farse_training.recipe import Recipe


def described(recipe: Recipe, description: Description | None, init: Trained | None) -> Description:
    """Only a recipe for the state-aware module keeps one, as other training would leave it out of date."""
    if recipe.stability and not init:
        raise ValueError("the state-aware module learns from a trained SlideGCN: pass that as --init")
    if not (description := description or (init.network.description if init else None)):
        raise ValueError("the recipe has no `network`: add one, or pass --init")
    for key, family in ("stability", "slidegcn"), ("state_init", "farsecnn"):
        if getattr(recipe, key) and description.family != family:
            raise ValueError(f"the recipe's {key} is for the family {family}, not {description.family}")
    size = recipe.stability.hidden_size if recipe.stability else None
    return description.model_validate(description.model_dump(exclude={"stability_size"})).updated(
        stability_size=size
    )


def class_names(
    described: tuple[str, ...] | None, found: tuple[str, ...], detection: bool
) -> tuple[str, ...]:
    """The data's classes, unless the network names the same ones, or the data only numbers them."""
    numbered = all(name.isdecimal() for name in found)
    if described and (
        set(described) == set(found) or (numbered and (detection or len(described) == len(found)))
    ):
        return described
    return found


def check_decoys(recipe: Recipe, network: Network) -> None:
    if recipe.decoys and network.box_grid:
        raise ValueError("the recipe's decoys are for a classifier, not a detector")
    if recipe.decoys and recipe.decoys.label not in network.classes:
        raise ValueError(
            f"the recipe's decoys count as {recipe.decoys.label!r}, "
            f"which is not among the classes ({', '.join(network.classes[:12])})"
        )


def starting_module(network: Network, seed: int, init: Trained | None) -> EventModule:
    """The head starts fresh if the classes differ in number, and the state-aware module always does.

    Every other tensor must fit.
    """
    module = new_module(network, seed)
    if not init:
        return module
    fresh = module.trained().tensors
    renewed = [name for name in fresh if name.startswith(f"{STABILITY}.")]
    if init.network.outputs != network.outputs:
        warnings.warn(
            "--init has another number of outputs, so the head starts from fresh weights", stacklevel=1
        )
        renewed += [f"{HEAD}.weight", f"{HEAD}.bias"]
    kept = {name: value for name, value in init.tensors.items() if not name.startswith(f"{STABILITY}.")}
    try:
        tensors = Trained(network, kept | {name: fresh[name] for name in renewed}).tensors
    except ValueError as error:
        raise ValueError(f"--init does not fit the recipe's network: {error}") from None
    return new_module(Trained(network, tensors))
