"""The kinds of thing that a user can assume or ask for, and where they are looked up by name."""

from collections import defaultdict
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, NamedTuple, Self

from bayes_missing.errors import DataError


class Flag(NamedTuple):
    """An option of the command line.

    Parameters
    ----------
    name : str
        ``"mean_scale"`` is typed as ``--mean-scale``.
    metavar : str
        What follows it in the help, with a word for each value, such as ``"A B"``.
    help : str
    """

    name: str
    metavar: str
    help: str


class Kind:
    """What priors, column types, mechanisms and targets share. Each is a frozen dataclass."""

    family: ClassVar[str]
    key: ClassVar[str]  # its name in saved fits
    flags: ClassVar[tuple[Flag, ...]] = ()  # the first asks for it, and the others give details

    def to_record(self) -> dict[str, Any]:
        """What a saved fit stores: numbers, text, arrays, and lists and dictionaries of them."""
        if not is_dataclass(self):
            return {}
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `to_record`."""
        return cls(**record)


_kinds: dict[str, dict[str, type[Kind]]] = defaultdict(dict)


def register[K: type[Kind]](kind: K) -> K:
    """Make a prior, column type, mechanism or target known to saved fits and the command line.

    Parameters
    ----------
    kind : class
        A subclass of `CovariancePrior`, `ColumnType`, `Mechanism` or `Target`, with a `key` of
        its own.

    Returns
    -------
    class
        The same one, so that this can be a decorator.
    """
    if not (isinstance(kind, type) and issubclass(kind, Kind) and hasattr(kind, "family")):
        raise DataError(
            "bm.register takes a subclass of bm.CovariancePrior, bm.ColumnType, bm.Mechanism or "
            f"bm.Target, not {kind!r}."
        )
    if not isinstance(getattr(kind, "key", None), str):
        raise DataError(f'{kind.__name__} needs a `key`, such as key = "{kind.__name__.lower()}".')
    taken = _kinds[kind.family].get(kind.key, kind)
    # A notebook that runs its cell again defines the same class anew.
    if (taken.__module__, taken.__qualname__) != (kind.__module__, kind.__qualname__):
        raise DataError(
            f"The {kind.family} key {kind.key!r} belongs to {taken.__name__}. Give "
            f"{kind.__name__} a `key` of its own."
        )
    _kinds[kind.family][kind.key] = kind
    return kind


def registered[K: Kind](family: type[K]) -> dict[str, type[K]]:
    """The kinds of one family, such as `Mechanism`, by key."""
    return {key: kind for key, kind in _kinds[family.family].items() if issubclass(kind, family)}


def flags_of(family: str) -> list[tuple[Flag, bool]]:
    """Every flag of a family, and whether it is the first of its kind."""
    return [(flag, k == 0) for kind in _kinds[family].values() for k, flag in enumerate(kind.flags)]


def store(value: Kind) -> dict[str, Any]:
    kind = type(value)
    known = _kinds[kind.family].get(getattr(kind, "key", ""))
    if known is None or known.__qualname__ != kind.__qualname__:
        raise DataError(
            f"The {kind.family} {kind.__name__} could not be loaded again. Give it a `key`, and "
            f"call bm.register({kind.__name__})."
        )
    return {"kind": kind.key, "settings": value.to_record()}


def restore[K: Kind](family: type[K], stored: dict[str, Any]) -> K:
    """Nothing is imported on a file's word."""
    kind = registered(family).get(stored["kind"])
    if kind is None:
        raise DataError(
            f"It uses the {family.family} {stored['kind']!r}, which is not registered. Import the "
            "code that defines it and calls bm.register, or upgrade bayes-missing."
        )
    return kind.from_record(stored["settings"])
