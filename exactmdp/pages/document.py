"""``Page``: the content with its script and style, as a whole document or as a part of one."""

import functools
import hashlib
import html
import json
import re
from dataclasses import dataclass
from importlib import resources
from os import PathLike
from string import Template

from exactmdp.errors import ExactMDPError, quote
from exactmdp.io.text import as_path, write_text
from exactmdp.pages.content import Content

_MODULES = (
    "numbers",
    "formulas",
    "borders",
    "elements",
    "sliders",
    "model",
    "detail",
    "chart",
    "map",
    "address",
    "main",
)
# No name can then end the element that holds it, or be taken for mathematics or Markdown by the document around it.
_HIDDEN = str.maketrans({"<": r"\u003c", "$": r"\u0024", "`": r"\u0060"})


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


@functools.cache
def _script() -> str:
    """The modules as one plain script, which needs no build step and leaves no name behind."""
    source = "\n".join(_read(f"script/{name}.js") for name in _MODULES)
    source = re.sub(r"^import [^;]*;|^export |/\*\*.*?\*/|^ +", "", source, flags=re.MULTILINE | re.DOTALL)
    lines = "\n".join(filter(str.strip, source.splitlines()))
    return f'(() => {{\n"use strict";\n{lines}\nmountAll({_as_json(_read("page.css"))});\n}})();'


def _as_json(thing: object) -> str:
    return json.dumps(thing, separators=(",", ":")).translate(_HIDDEN)


@dataclass(frozen=True, repr=False)
class Page:
    """An interactive page, as :func:`page` gives it. It shows itself in a notebook."""

    title: str
    _content: str

    @staticmethod
    def of(content: Content) -> Page:
        return Page(content["title"], _as_json(content))

    def _filled(self, name: str) -> str:
        return Template(_read("fragment.html")).substitute(name=name, content=self._content, script=_script())

    def fragment(self, name: str | None = None) -> str:
        """HTML to put inside another document, which may hold several.

        Its settings are kept in the address under ``name``. The default is made from the content, so give one if
        links should outlast a change to the model.
        """
        if name is not None and not (isinstance(name, str) and re.fullmatch(r"[\w-]+", name, re.ASCII)):
            raise ExactMDPError(f"name: {quote(name)} cannot be part of an address; use letters, digits, - and _")
        return self._filled(name or "m" + hashlib.sha256(self._content.encode()).hexdigest()[:4])

    def html(self) -> str:
        """A whole document that needs no network."""
        return Template(_read("page.html")).substitute(title=html.escape(self.title), fragment=self._filled(""))

    def save(self, path: str | PathLike[str]) -> None:
        """Write :meth:`html` to a file."""
        write_text(as_path(path), self.html())

    def _repr_html_(self) -> str:
        return self.fragment()

    def __repr__(self) -> str:
        return f"<Page {self.title!r}: show it in a notebook, or write it with .save(path)>"
