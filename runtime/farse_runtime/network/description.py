"""A network as users write it down: the authors' YAML dialect, plus the facts that a deployment needs."""

from collections import Counter
from typing import Annotated, Any, Literal, TypeAlias

import pydantic
from pydantic import Field, PlainSerializer, PlainValidator

from farse_runtime.size import Size, parse_size

MAX_WIDTH = 4096
MAX_CLASSES = 10_000
MAX_WINDOW = 1_000_000

DropoutRule: TypeAlias = Literal["first", "last", "whole-sample"]
Task: TypeAlias = Literal["classification", "detection"]


def _square_or_size(value: Any) -> Size:
    if isinstance(value, list):
        raise ValueError(f"write one number or WIDTHxHEIGHT, as the order in {value} is ambiguous")
    return parse_size(f"{value}x{value}" if str(value).lstrip("-").isdecimal() else value)


def _class_names(value: Any) -> tuple[str, ...]:
    """Names, or a count that stands for the names 0, 1, 2 and so on."""
    if isinstance(value, str | int) and str(value).isdecimal():
        value = [str(index) for index in range(min(int(value), MAX_CLASSES + 1))]
    if not isinstance(value, list | tuple) or not 1 <= len(value) <= MAX_CLASSES:
        raise ValueError(f"give a count or a list of names, for 1 to {MAX_CLASSES} classes")
    for name in value:
        if not (isinstance(name, str) and name and name.isprintable()):
            raise ValueError(f"a class name must be printable text, not {name!r}")
    name, uses = Counter(value).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{uses} classes are named {name!r}")
    return tuple(value)


Extent = Annotated[Size, PlainValidator(_square_or_size), PlainSerializer(str)]
Sensor = Annotated[Size, PlainValidator(parse_size), PlainSerializer(str)]


class Spec(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class ConvSpec(Spec):
    name: Literal["FARSEConv", "SubmanifoldFARSEConv"]
    kernel_size: Extent
    hidden_size: int = Field(ge=1, le=MAX_WIDTH)
    stride: Extent = Size(1, 1)

    @property
    def submanifold(self) -> bool:
        return self.name == "SubmanifoldFARSEConv"

    @pydantic.model_validator(mode="after")
    def _check_stride(self) -> "ConvSpec":
        if self.submanifold and self.stride != (1, 1):
            raise ValueError(f"a submanifold convolution has stride 1, not {self.stride}")
        return self


class PoolSpec(Spec):
    name: Literal["SparseMaxPool", "SparseAvgPool"]
    kernel_size: Extent


class AdaptivePoolSpec(Spec):
    name: Literal["SparseAdaptiveMaxPool", "SparseAdaptiveAvgPool"]
    output_size: Extent


class DropoutSpec(Spec):
    name: Literal["TemporalDropout"]
    window_size: int = Field(ge=1, le=MAX_WINDOW)


class BranchSpec(Spec):
    name: Literal["BranchBlock"]
    merge_func: Literal["add", "cat"]
    branch_1: "tuple[LayerSpec, ...] | None" = None
    branch_2: "tuple[LayerSpec, ...] | None" = None


LayerSpec: TypeAlias = Annotated[
    ConvSpec | PoolSpec | AdaptivePoolSpec | DropoutSpec | BranchSpec, Field(discriminator="name")
]


class Description(Spec):
    """The last four fields are ours. A checkpoint supplies those that its YAML leaves out."""

    feature_mode: Literal["dp", "d", "p"]
    farsecnn_layers: tuple[LayerSpec, ...]
    sensor: Sensor | None = None
    classes: Annotated[tuple[str, ...], PlainValidator(_class_names), PlainSerializer(list)] | None = None
    task: Task | None = None
    dropout_rule: DropoutRule | None = None

    @pydantic.field_validator("feature_mode", mode="before")
    @classmethod
    def _refuse_time_feature(cls, mode: object) -> object:
        if isinstance(mode, str) and "t" in mode and set(mode) <= set("tdp"):
            raise ValueError(
                "the feature t scales each timestamp by the whole sample's length, "
                "which a stream cannot know; use dp, d or p"
            )
        return mode

    def updated(self, **fields: object) -> "Description":
        """A validated copy with those of `fields` that are not None."""
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            return Description.model_validate(self.model_dump() | given)
        except pydantic.ValidationError as error:
            raise ValueError(explain(error)) from None


def explain(error: pydantic.ValidationError) -> str:
    """The first few problems in one line, each with its place."""
    problems = []
    for problem in error.errors()[:3]:
        place = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key"
        elif problem["type"] in ("model_type", "model_attributes_type"):
            message = "expected keys with values"
        elif problem["type"] == "tuple_type":
            message = "expected a list"
        elif message.startswith("Input should") and isinstance(problem["input"], str | int):
            message += f", not {str(problem['input'])[:40]!r}"
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)
