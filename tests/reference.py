"""Copy the docstrings into docs/reference, so that it reads in the repository too: python -m tests.reference

A page lists its names in ``<!-- docstrings: solve Solution plot.* -->``, and all from there to ``<!-- end -->`` is
written here.
"""

import dataclasses
import functools
import inspect
import re
from pathlib import Path

import exactmdp as em

PAGES = sorted((Path(__file__).parents[1] / "docs" / "reference").glob("*.md"))
BLOCK = re.compile(r"(<!-- docstrings: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
# What the package's own modules call on each other.
INTERNAL = {"as_steps", "assigned", "flags", "from_store", "layout", "on_grid", "without_reward_column", "of", "read"}
_SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def prose(text):
    text = re.sub(r":\w+:`~?([^`]*)`", r"``\1``", text)
    parts = re.split(r"``(.*?)``", text, flags=re.DOTALL)
    return "".join(f"`{part}`" if i % 2 else re.sub(r"[*<$]", r"\\\g<0>", part) for i, part in enumerate(parts))


def entries(heading, text):
    dot = "." * (heading == "Attributes")
    return "\n".join(
        f"- {', '.join(f'`{dot}{name}`' for name in names.split(', '))}: {prose(' '.join(said.split()))}"
        for names, said in re.findall(r"^(\S.*)\n((?: +.*\n?)+)", text, re.MULTILINE)
    )


def markdown(docstring):
    text, _, example = docstring.replace("Examples\n--------\n", "").partition(">>>")
    opening, *sections = _SECTION.split(text)
    parts = [prose(opening.strip()), *map(entries, sections[::2], sections[1::2], strict=True)]
    return "\n\n".join([*parts, f"```pycon\n>>>{example}\n```"] if example else parts)


def arguments(call):
    """Its signature, without the types."""
    signature = inspect.signature(call)
    listed = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return re.sub(
        r"<function (\w+) at \w+>", r"\1", str(signature.replace(parameters=listed, return_annotation=signature.empty))
    )


def members(kind):
    """Those that it documents itself, or inherits from a base that has no entry of its own."""
    owners = [base for base in kind.__mro__ if base is kind or base.__name__.startswith("_")]
    for name, member in {name: x for base in reversed(owners) for name, x in vars(base).items()}.items():
        is_call = inspect.isfunction(member)
        is_listed = is_call or (hasattr(member, "__get__") and not isinstance(member, (staticmethod, classmethod)))
        if is_listed and name[0] != "_" and name not in INTERNAL and member.__doc__ and "Alias" not in member.__doc__:
            said = " ".join(_SECTION.split(inspect.cleandoc(member.__doc__).partition(">>>")[0])[0].split())
            yield f"- `.{name}{arguments(member) if is_call else ''}`: {prose(said)}"


def is_made_by_users(kind):
    return kind is em.MDP or (dataclasses.is_dataclass(kind) and re.search("agents|arms", kind.__module__))


def entry(name, thing):
    short = name.rpartition(".")[2] if name.startswith(("results.", "sweeping.")) else name
    parts = [f"### `{short}`"]
    if not inspect.isclass(thing) or is_made_by_users(thing):
        parts.append(f"```py\nem.{name}{arguments(thing)}\n```")
    parts.append(markdown(inspect.getdoc(thing)))
    return "\n\n".join(filter(None, [*parts, "\n".join(members(thing)) if inspect.isclass(thing) else ""]))


def named(names):
    for name in names.split():
        *path, last = name.split(".")
        owner = functools.reduce(getattr, path, em)
        for each in owner.__all__ if last == "*" else [last]:
            if callable(thing := getattr(owner, each)):
                yield ".".join([*path, each]), thing


def filled(page):
    def block(match):
        return match[1] + "".join(f"\n{entry(*each)}\n" for each in named(match[2])) + "\n" + match[3]

    return BLOCK.sub(block, page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
