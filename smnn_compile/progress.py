"""Long steps report here. Nothing shows unless a caller, such as the command line, listens."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Listener = Callable[[Sequence[Any], str], Iterable[Any]]

_listener: ContextVar[Listener] = ContextVar("listener", default=lambda items, _: items)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def track(items: Sequence[T], doing: str) -> Iterable[T]:
    return _listener.get()(items, doing)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """A step that cannot say how far it has come."""
    for _ in track([None], doing):
        yield
