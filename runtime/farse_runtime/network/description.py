"""What the description of any network holds, and how its faults are worded."""

from collections import Counter
from typing import Annotated, Any, Literal, Self, TypeAlias

import pydantic
from pydantic import PlainSerializer, PlainValidator

from farse_runtime.size import Size, parse_size

MAX_WIDTH = 4096
MAX_CLASSES = 10_000

Task: TypeAlias = Literal["classification", "detection"]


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


class Spec(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True)


class Description(Spec):
    """Saved files leave out the fields that have their defaults, so a default may never change."""

    family: str
    sensor: Annotated[Size, PlainValidator(parse_size), PlainSerializer(str)] | None = None
    classes: Annotated[tuple[str, ...], PlainValidator(_class_names), PlainSerializer(list)] | None = None
    task: Task | None = None

    def updated(self, **fields: object) -> Self:
        """A validated copy with those of `fields` that are not None."""
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            return self.model_validate(self.model_dump() | given)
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
