"""A FARSE-CNN as users write it down, in the authors' YAML dialect."""

from typing import Annotated, Any, Literal, TypeAlias

import pydantic
from pydantic import Field, PlainSerializer, PlainValidator

from farse_runtime.network.description import MAX_WIDTH, Description, Spec
from farse_runtime.size import Size, parse_size

MAX_WINDOW = 1_000_000

DropoutRule: TypeAlias = Literal["first", "last", "whole-sample"]


def _square_or_size(value: Any) -> Size:
    if isinstance(value, list):
        raise ValueError(f"write one number or WIDTHxHEIGHT, as the order in {value} is ambiguous")
    return parse_size(f"{value}x{value}" if str(value).lstrip("-").isdecimal() else value)


Extent = Annotated[Size, PlainValidator(_square_or_size), PlainSerializer(str)]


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


class FarseDescription(Description):
    """A checkpoint supplies what its YAML leaves out."""

    family: Literal["farsecnn"] = "farsecnn"
    feature_mode: Literal["dp", "d", "p"]
    farsecnn_layers: tuple[LayerSpec, ...]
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
