"""Frozen dataclasses that cost nothing to declare.

`dataclasses` takes as long to import as Python does to start, and compiles code for each class; every command would
pay for that. A `Value` has the same behaviour from methods that all share. To `dataclasses` and `inspect` it shows
the fields of a real dataclass, which is made when they first ask.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, cast, dataclass_transform

MISSING: Any = object()


class Field:
    def __init__(self, default: Any, factory: Callable[[], Any] | None, kw_only: bool, metadata: Mapping[str, Any]):
        self.type: Any = None
        self.default = default
        self.factory = factory
        self.kw_only = kw_only
        self.metadata = metadata

    def new_default(self) -> Any:
        return self.factory() if self.factory else self.default


def field(
    *,
    default: Any = MISSING,
    default_factory: Callable[[], Any] | None = None,
    kw_only: bool = False,
    metadata: Mapping[str, Any] | None = None,
) -> Any:
    return Field(default, default_factory, kw_only, metadata or {})


@cache
def _real_dataclass(kind: Any) -> Any:
    import dataclasses

    def real(each: Field) -> Any:
        default = {"default_factory": each.factory} if each.factory else {"default": each.default}
        given: dict[str, Any] = {name: value for name, value in default.items() if value is not MISSING}
        return dataclasses.field(kw_only=each.kw_only, metadata=each.metadata, **given)

    declared = [(name, each.type, real(each)) for name, each in kind._fields.items()]
    return dataclasses.make_dataclass(kind.__name__, declared, frozen=True)


class _FromRealDataclass:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, value: object, kind: Any) -> Any:
        if kind is Value:
            raise AttributeError(self._name)
        if self._name == "__signature__":
            import inspect

            return inspect.signature(_real_dataclass(kind)) if kind.__init__ is Value.__init__ else None
        return getattr(_real_dataclass(kind), self._name)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Value:
    _fields: ClassVar[dict[str, Field]] = {}
    _positional: ClassVar[tuple[str, ...]]
    _required: ClassVar[frozenset[str]]
    _defaults: ClassVar[dict[str, Any]]
    _factories: ClassVar[list[tuple[str, Callable[[], Any]]]]

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        cls._fields = declared = dict(cls._fields)
        for name, hint in cls.__annotations__.items():
            given = vars(cls).get(name, MISSING)
            declared[name] = each = given if isinstance(given, Field) else Field(given, None, False, {})
            each.type, each.kw_only = hint, each.kw_only or kw_only
            if given is each and each.default is not MISSING:
                setattr(cls, name, each.default)
        cls._positional = cls.__match_args__ = tuple(name for name, each in declared.items() if not each.kw_only)  # type: ignore[attr-defined, misc]
        cls._defaults = {name: each.default for name, each in declared.items()}
        cls._factories = [(name, each.factory) for name, each in declared.items() if each.factory]
        cls._required = frozenset(
            name for name, each in declared.items() if each.default is MISSING and not each.factory
        )

    def __init__(self, /, *arguments: Any, **keywords: Any) -> None:
        given = dict(zip(self._positional, arguments, strict=False), **keywords) if arguments else keywords
        if len(given) < len(arguments) + len(keywords) or not self._required <= given.keys() <= self._fields.keys():
            # The real one raises the TypeError that says what is wrong.
            _real_dataclass(cast(Any, type(self)))(*arguments, **keywords)
        values = vars(self)
        values.update(self._defaults)
        values.update(given)
        for name, factory in self._factories:
            if name not in given:
                values[name] = factory()

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is type(self) else NotImplemented

    def __repr__(self) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    if not TYPE_CHECKING:  # a type checker supplies these itself
        __dataclass_fields__ = _FromRealDataclass()
        __dataclass_params__ = _FromRealDataclass()
        __signature__ = _FromRealDataclass()

        def __hash__(self):
            return hash(tuple(vars(self).values()))

        def __setattr__(self, name, value=None):
            from dataclasses import FrozenInstanceError

            raise FrozenInstanceError(f"cannot change field {name!r}")

        __delattr__ = __setattr__

        def __replace__(self, /, **changes):
            return type(self)(**vars(self) | changes)


def fields(kind: Any) -> dict[str, Field]:
    """Give the fields of a `Value` or of a real dataclass. Any other class has none."""
    if issubclass(kind, Value):
        return kind._fields  # type: ignore[no-any-return]
    if not hasattr(kind, "__dataclass_fields__"):
        return {}
    import dataclasses

    found = {}
    for each in dataclasses.fields(kind):
        factory = None if each.default_factory is dataclasses.MISSING else each.default_factory
        found[each.name] = Field(each.default, factory, bool(each.kw_only), each.metadata)
        found[each.name].type = each.type
    return found


if TYPE_CHECKING:
    from dataclasses import replace as replace  # whose arguments a type checker knows how to check
else:
    replace = Value.__replace__
