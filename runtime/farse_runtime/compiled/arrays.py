"""The array types of compiled code."""

import operator
from typing import Annotated, Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model
from numba.np import arrayobj
from numpy.typing import NDArray

Matrix = Annotated[NDArray[np.float32], np.float32, 2]
Floats3 = Annotated[NDArray[np.float32], np.float32, 3]
Floats4 = Annotated[NDArray[np.float32], np.float32, 4]
Longs = Annotated[NDArray[np.int64], np.int64, 1]
Longs2 = Annotated[NDArray[np.int64], np.int64, 2]
Indices = Annotated[NDArray[np.uint32], np.uint32, 1]
Indices2 = Annotated[NDArray[np.uint32], np.uint32, 2]


class ForwardArray(types.Array):  # type: ignore[misc]
    """An array that has no negative indices, which spares every look-up a test for them."""

    def __init__(self, dtype: Any, ndim: int) -> None:
        super().__init__(dtype, ndim, "C", name=f"forward({dtype}, {ndim}d)")

    @property
    def key(self) -> Any:
        return "forward", self.dtype, self.ndim

    @property
    def mangling_args(self) -> Any:
        return "Forward", [self.dtype, self.ndim]


register_model(ForwardArray)(models.ArrayModel)


def element(context: Any, builder: Any, kind: Any, array: Any, indices: list[Any], span: Any = 1) -> Any:
    """A pointer into an array. With Numba's bounds checks on, `span` elements from there must exist."""
    view = context.make_array(kind)(context, builder, array)
    checked = bool(context.enable_boundscheck)
    if checked:
        word = indices[-1].type
        end = builder.add(indices[-1], word(span) if isinstance(span, int) else span)
        last = [*indices[:-1], builder.sub(end, word(1))]
        cgutils.get_item_pointer(context, builder, kind, view, last, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, kind, view, indices, boundscheck=checked)


def _single_element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to the indexed element, or None if the index picks more than one."""
    kind, index = signature.args[:2]
    several = isinstance(index, types.BaseTuple)
    kinds = list(index) if several else [index]
    if len(kinds) < kind.ndim or not all(isinstance(each, types.Integer) for each in kinds):
        return None
    parts = cgutils.unpack_tuple(builder, values[1]) if several else [values[1]]
    indices = [context.cast(builder, part, each, types.intp) for part, each in zip(parts, kinds, strict=True)]
    return element(context, builder, kind, values[0], indices)


@lower_builtin(operator.getitem, ForwardArray, types.Integer)
@lower_builtin(operator.getitem, ForwardArray, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if (pointer := _single_element(context, builder, signature, values)) is not None:
        return builder.load(pointer)
    several = isinstance(signature.args[1], types.BaseTuple)
    general = arrayobj.getitem_array_tuple if several else arrayobj.getitem_arraynd_intp
    return general(context, builder, signature, values)


@lower_builtin(operator.setitem, ForwardArray, types.Integer, types.Any)
@lower_builtin(operator.setitem, ForwardArray, types.BaseTuple, types.Any)
def _set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if (pointer := _single_element(context, builder, signature, values)) is None:
        return arrayobj.setitem_array(context, builder, signature, values)
    builder.store(context.cast(builder, values[2], signature.args[2], signature.args[0].dtype), pointer)
    return context.get_dummy_value()
