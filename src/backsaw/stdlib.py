"""The few names of the standard library that a compile needs, without the 9 ms that importing their modules takes.

Most are written in C, and their public modules only pass them on. Interpreted modules that every compile loads import
them from here. The build points the compiled core here by itself.
"""

import sys

__all__ = [
    "TYPE_CHECKING",
    "Any",
    "Callable",
    "ContextVar",
    "Final",
    "Iterable",
    "Iterator",
    "Mapping",
    "ModuleType",
    "NamedTuple",
    "NoReturn",
    "Sequence",
    "Struct",
    "TypeVar",
    "bisect_left",
    "bisect_right",
    "cache",
    "cast",
    "final",
    "itemgetter",
    "lru_cache",
    "pack",
    "partial",
    "unpack",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bisect import bisect_left, bisect_right
    from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
    from contextvars import ContextVar
    from functools import cache, lru_cache, partial
    from operator import itemgetter
    from struct import Struct, pack, unpack
    from types import ModuleType
    from typing import Any, Final, NamedTuple, NoReturn, TypeVar, cast, final
else:
    from _bisect import bisect_left, bisect_right
    from _collections import _tuplegetter
    from _collections_abc import Callable, Iterable, Iterator, Mapping, Sequence
    from _contextvars import ContextVar
    from _functools import _lru_cache_wrapper, partial
    from _operator import itemgetter
    from _struct import Struct, pack, unpack

    Any = Final = NoReturn = type  # which takes a subscript too
    ModuleType = type(sys)

    def TypeVar(name, bound=object):
        return bound

    def cast(kind, value):
        return value

    def final(declared):
        return declared

    def lru_cache(maxsize):
        return lambda function: _lru_cache_wrapper(function, maxsize, False, tuple)

    cache = lru_cache(None)

    class NamedTuple(tuple):
        __slots__ = ()

        def __init_subclass__(cls):
            cls._fields = tuple(cls.__annotations__)
            cls._field_defaults = {name: vars(cls)[name] for name in cls._fields if name in vars(cls)}
            for index, name in enumerate(cls._fields):
                setattr(cls, name, _tuplegetter(index, None))

        def __new__(cls, *values, **named):
            if named or len(values) != len(cls._fields):
                rest, given = cls._fields[len(values) :], cls._field_defaults | named
                if len(values) > len(cls._fields) or not named.keys() <= set(rest) <= given.keys():
                    raise TypeError(f"{cls.__name__} takes {', '.join(cls._fields)}")
                values += tuple([given[name] for name in rest])
            return tuple.__new__(cls, values)

        def __getnewargs__(self):
            return tuple(self)

        def __repr__(self):
            return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._asdict().items())})"

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def _replace(self, **changes):
            return type(self)(**self._asdict() | changes)
