"""How to train a network, as a YAML file says it."""

from pathlib import Path
from typing import Annotated, Literal

import pydantic
from pydantic import Discriminator, Field, Tag

from farse_export.weights_file import load_weights
from farse_models import recipes, shipped
from farse_runtime.network.description import Description, Spec
from farse_runtime.network.families import AnyDescription
from farse_runtime.network.yaml_file import read_description, read_yaml

Share = Annotated[float, Field(ge=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Augmentation(Spec):
    """Random changes to each training sample, in this order."""

    window_ms: Annotated[float, Field(gt=0, le=1e9)] | None = None  # train on a window of this length
    max_events: pydantic.PositiveInt | None = None  # and on a run of at most so many events
    shorten: Share = 0.0  # cut up to this share of them off the end
    drop_events: Share = 0.0  # leave out up to this share of them
    zoom: Share = 0.0  # scale by up to this much either way
    flip: bool = False  # mirror left to right, half of the time
    translate: Literal["anywhere"] | pydantic.NonNegativeInt = 0  # pixels; the events stay on the sensor


class Decoys(Spec):
    """Turn or shuffle some samples, and count them as one class, so that texture alone tells nothing."""

    label: Annotated[str, Field(coerce_numbers_to_str=True)]  # the class of everything that is no object
    share: Share = 0.3  # of the other classes' samples
    own_share: Share = 0.5  # of that class's own, so that a turn or a seam tells nothing either
    offset: Weight = 1.0  # added to that class's logit in the loss alone, as decoys make it too common


class StateInit(Spec):
    """Start samples from states that other samples left behind, so that the model copes with long streams."""

    states_per_class: pydantic.PositiveInt = 2
    fresh_share: Share = 0.2


class Stability(Spec):
    """Train a SlideGCN's state-aware module, with the rest frozen."""

    hidden_size: pydantic.PositiveInt = 64
    moments: int = Field(8, ge=2, le=1000)  # of each sample, at which its prediction is taken


class YoloLoss(Spec):
    coordinates: Weight = 20.0
    object: Weight = 0.1
    no_object: Weight = 1.0
    classes: Weight = 1.0


class Recipe(Spec):
    """The defaults are the FARSE-CNN paper's."""

    # With none, it is the network of --init.
    network: (
        Annotated[
            Annotated[str, Tag("name")] | Annotated[AnyDescription, Tag("inline")],
            Discriminator(lambda value: "name" if isinstance(value, str) else "inline"),
        ]
        | None
    ) = None
    epochs: pydantic.PositiveInt
    seed: pydantic.NonNegativeInt = 0
    batch_size: pydantic.PositiveInt = 256  # samples for each step of the optimizer, over all processes
    micro_batch: pydantic.PositiveInt = 8  # samples that go through the network at once
    repeats: pydantic.PositiveInt = 1  # how often an epoch draws each sample
    optimizer: Literal["adamw", "soap"] = "adamw"
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1e-3
    restart_epochs: pydantic.PositiveInt | None = 10  # of the cosine schedule; null for a single descent
    decay_power: Annotated[float, Field(gt=0, le=10)] | None = None  # for a polynomial descent instead
    warm_up_steps: pydantic.NonNegativeInt = 0
    warm_up_epochs: pydantic.NonNegativeInt = 0
    weight_decay: Weight = 0.0
    clip_gradients: Weight = 0.0
    averaging: Share = 0.0  # the decay of a moving average of the weights, which is then the model
    validation_share: Share = 0.1
    checkpoint_steps: pydantic.PositiveInt = 50
    decoys: Decoys | None = None
    augment: Augmentation = Augmentation()
    state_init: StateInit | None = None
    stability: Stability | None = None
    loss_outputs: pydantic.PositiveInt = 4  # evenly spaced outputs of a sample, at which a classifier learns
    label_smoothing: Share = 0.0
    vote: Literal["last", "most-common"] = "last"  # a classifier's prediction, for validation
    yolo: YoloLoss = YoloLoss()


def read_recipe(name: str) -> tuple[Recipe, Description | None]:
    """A shipped recipe or a file, and the network that it names or holds."""
    path = recipes().get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a file nor a shipped recipe ({', '.join(recipes())})")
    recipe = read_yaml(path, Recipe.model_validate)
    if not isinstance(recipe.network, str):
        return recipe, recipe.network
    network = shipped().get(recipe.network, path.parent / recipe.network)
    if network.suffix == ".safetensors":
        return recipe, load_weights(network).network.description
    return recipe, read_description(network)
