"""A progress bar for long runs."""

import sys
from typing import Protocol

lazy from tqdm import tqdm

_DELAY_SECONDS = 1


class Bar(Protocol):
    def __enter__(self) -> Bar: ...
    def __exit__(self, *_: object) -> None: ...
    def update(self, steps: int = 1, /) -> object: ...
    def set_description_str(self, text: str, /, *, refresh: bool) -> None: ...
    def close(self) -> None: ...


def bar(description: str, total: int | None = None, show: bool | None = None) -> Bar:
    """A tqdm bar on stderr that appears only after a moment. By default, only in a terminal or a notebook."""
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show:
        return _Hidden()  # importing tqdm takes longer than most runs do
    layout = None if total else "{desc} [{elapsed}]"
    return tqdm(desc=description, total=total, delay=_DELAY_SECONDS, leave=False, unit="", bar_format=layout)


class _Hidden:
    def __enter__(self) -> _Hidden:
        return self

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    __exit__ = update = set_description_str = close = _ignore
