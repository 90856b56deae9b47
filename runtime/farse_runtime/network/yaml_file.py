"""Reading a description, a recipe or a placement from a YAML file, within limits."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pydantic
import yaml

from farse_runtime.network.description import Description, explain
from farse_runtime.network.families import parse_description

MAX_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 50_000

Model = TypeVar("Model", bound=pydantic.BaseModel)
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text, so that classes named `no` or `007` keep their names."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [resolver for resolver in resolvers if resolver[0] in _KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_description(path: Path) -> Description:
    return read_yaml(path, parse_description)


def read_yaml(path: Path, validate: Callable[[Any], Model]) -> Model:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        return validate(_parse(content))
    except pydantic.ValidationError as error:
        raise ValueError(f"{path}: {explain(error)}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not UTF-8 or UTF-16 text: {str(error).splitlines()[0]}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _parse(content: bytes) -> Any:
    if len(content) > MAX_BYTES:
        raise ValueError(f"a YAML file may take up to {MAX_BYTES // 1024} KiB")
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        _check_depth(depth)
    loader = _Loader(content)
    root = loader.get_single_node()
    if root is None:
        raise ValueError("the file is empty")
    _check_tree(root)
    return loader.construct_document(root)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"the YAML nests deeper than {MAX_DEPTH} levels")


def _check_tree(root: yaml.Node) -> None:
    """Walks through aliases too, as a few lines of them can stand for billions of values."""
    pending = [(root, 0)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node, depth = pending.pop()
        _check_depth(depth)
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in keys:
                    raise ValueError(
                        f"line {key.start_mark.line + 1} repeats a key, or its key is not a word"
                    )
                keys.add(key.value)
                pending.append((value, depth + 1))
    raise ValueError(f"the YAML holds more than {MAX_VALUES:,} values")
