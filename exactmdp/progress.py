"""A progress bar for long runs."""

from __future__ import annotations

import sys
from typing import Any

_DELAY_SECONDS = 1


def bar(description: str, total: int | None = None, show: bool | None = None) -> Any:
    """A tqdm bar on stderr that appears only after a moment. By default, only in a terminal or a notebook."""
    if show is None:
        show = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not show:
        return _Hidden()  # importing tqdm takes longer than most runs do
    from tqdm import tqdm

    return tqdm(desc=description, total=total, delay=_DELAY_SECONDS, leave=False, unit="")


class _Hidden:
    def __enter__(self) -> _Hidden:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def update(self, steps: int = 1) -> None:
        pass
