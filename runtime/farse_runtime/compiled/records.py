"""Records that Python and compiled code share.

A record is a row of 64-bit words: integers, and the addresses of arrays and of other records. Passing one to
a kernel costs one pointer, however much it holds. Its arrays keep their shapes inside the kernel, so
Numba's bounds checks apply to them.
"""

import array
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, TypeVar, cast, get_args, get_origin, get_type_hints

from llvmlite import ir
from numba import from_dtype, typeof, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from farse_runtime.compiled.arrays import ForwardArray

_WORD = ir.IntType(64)


class Record:
    """Subclasses annotate their fields, as for a dataclass. Integers start at zero, and arrays empty."""

    layout: ClassVar[dict[str, tuple[int, Any]]]
    _size: ClassVar[int]
    _numba_type_: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls._numba_type_ = _RecordType(cls)
        cls.layout, cls._size = {}, 0
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if get_origin(hint) is not ClassVar:
                kind = numba_type(hint)
                cls.layout[name] = cls._size, kind
                setattr(cls, name, _field(name, cls._size, kind))
                cls._size += 1 + getattr(kind, "ndim", 0)

    def __init__(self, **fields: object) -> None:
        self._words = array.array("q", bytes(8 * self._size))
        self._referents: dict[str, object] = {}
        self.address = self._words.buffer_info()[0]
        for name, value in fields.items():
            setattr(self, name, value)

    def __reduce__(self) -> str:
        raise TypeError("this object holds memory addresses, so it cannot be copied or pickled")


def numba_type(hint: Any) -> Any:
    if hint is int:
        return types.int64
    if hint is bytes:
        return typeof(b"")
    if get_origin(hint) is Annotated:
        _, dtype, dimensions = get_args(hint)
        return ForwardArray(from_dtype(dtype), dimensions)
    return hint._numba_type_


def _field(name: str, offset: int, kind: Any) -> property:
    def set_integer(record: Record, value: int) -> None:
        record._words[offset] = value

    def set_referent(record: Record, value: Any) -> None:
        if isinstance(kind, _RecordType):
            words = [value.address]
        elif value.dtype == kind.dtype.name and value.ndim == kind.ndim and value.flags.c_contiguous:
            words = [value.ctypes.data, *value.shape]
        else:
            raise TypeError(f"{name} must be {kind}, not {value.dtype} with shape {value.shape}")
        record._words[offset : offset + len(words)] = array.array("q", words)
        record._referents[name] = value

    if kind == types.int64:
        return property(lambda record: record._words[offset], set_integer)
    return property(lambda record: record._referents[name], set_referent)


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: type[Record]) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__name__}")


@register_model(_RecordType)
class _RecordModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, kind: _RecordType, name: str) -> Any:
        return kind.record.layout[name][1]


def _word(builder: Any, address: Any, offset: int) -> Any:
    return builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [_WORD(offset)])


@lower_getattr_generic(_RecordType)
def _read(context: Any, builder: Any, kind: _RecordType, address: Any, name: str) -> Any:
    offset, field = kind.record.layout[name]
    first = builder.load(_word(builder, address, offset))
    if not isinstance(field, types.Array):
        return first
    shape = [builder.load(_word(builder, address, offset + 1 + axis)) for axis in range(field.ndim)]
    strides = [_WORD(field.dtype.bitwidth // 8)]
    for extent in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], extent))
    view = context.make_array(field)(context, builder)
    data = builder.inttoptr(first, view.data.type)
    context.populate_array(view, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return view._getvalue()


@lower_setattr_generic(_RecordType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    offset, field = signature.args[0].record.layout[name]
    value = context.cast(builder, arguments[1], signature.args[1], field)
    builder.store(value, _word(builder, arguments[0], offset))


@unbox(_RecordType)
def _unbox(kind: _RecordType, record: Any, call: Any) -> Any:
    boxed = call.pyapi.object_getattr_string(record, "address")
    address = call.pyapi.long_as_longlong(boxed)
    call.pyapi.decref(boxed)
    return NativeValue(address, is_error=cgutils.is_not_null(call.builder, call.pyapi.err_occurred()))


SomeRecord = TypeVar("SomeRecord", bound=Record)


def finder(record: type[SomeRecord]) -> Callable[[int], SomeRecord]:
    """A function for compiled code, which turns an address into the record that lies there."""

    def find(typing: Any, address: Any) -> Any:
        return record._numba_type_(types.int64), lambda context, builder, signature, values: values[0]

    return cast(Callable[[int], SomeRecord], intrinsic(find))
