"""What every model shares: it is immutable, picklable and can be saved."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from typing import Any, ClassVar, Concatenate, NoReturn, ParamSpec, Self, TypeVar

import facefold as ff
from facefold._core.checks import PathLike

from .archive import Record, write_archive
from .reading import as_path


def has_hdf5_name(path: PathLike) -> bool:
    """Whether a name asks for Statismo's format, which `Model.save` does not write."""
    return as_path(path).suffix.lower() in (".h5", ".hdf5")


class Model(ABC):
    """A subclass declares its fields, fills them once with `_set`, and says what its record holds."""

    kind: ClassVar[str]

    @abstractmethod
    def to_record(self) -> Record:
        """Everything that defines the model, as arrays and JSON values."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self:
        """The model that `to_record` described."""

    def save(self, path: PathLike) -> None:
        """Write the model for `facefold.load_model`. If that fails, an earlier file stays whole."""
        if has_hdf5_name(path):
            raise ValueError(f"{path}: save writes no HDF5; end the name in .ffm, or use export_statismo")
        write_archive(path, self.kind, self.to_record())

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; {name} cannot be set")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; {name} cannot be deleted")

    def __reduce__(self) -> tuple[Callable[[Record], Self], tuple[Record]]:
        return self.from_record, (self.to_record(),)


def provenance(model: object, variances: Iterable[float]) -> dict[str, str]:
    """The model and the release that make an output. The fingerprint tells like models apart."""
    fingerprint = zlib.crc32(" ".join(f"{value:.3g}" for value in variances).encode())
    summary = repr(model).strip("<>")
    return {"model": f"{summary}, fingerprint {fingerprint:08x}", "software": f"facefold {ff.__version__}"}


AnyModel = TypeVar("AnyModel")
Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


def once_per_model(
    derive: Callable[Concatenate[AnyModel, Arguments], Value],
) -> Callable[Concatenate[AnyModel, Arguments], Value]:
    """Keep what a function derives from a model or its like, and from hashable arguments, while it lives."""

    @wraps(derive)
    def remembered(model: AnyModel, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        known: dict[Hashable, Value] = vars(model).setdefault("_derived", {})
        key = (derive, args, *kwargs.items())
        if key not in known:
            known.setdefault(key, derive(model, *args, **kwargs))
        return known[key]

    return remembered
