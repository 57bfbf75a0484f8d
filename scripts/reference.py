"""Write docs/reference.md from the docstrings of saliq's public names.

Run it with `python scripts/reference.py` after you change one of them.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference.md"
INTRODUCTION = """\
# Python reference

<!-- scripts/reference.py makes this page from the docstrings. Edit those, and run it again. -->

This page lists every public name of `import saliq`. [Python](python.md) is a tour with examples,
and [Terms](terms.md) explains words such as *spec*, *budget*, *record* and *gate*."""

CLIENT_PARTS = {
    "models": "client.models.Models",
    "audits": "client.audits.Audits",
    "admin": "client.admin.Admin",
}
"""A client's attributes of these names have methods of their own."""
INTERNAL = {"Model.run", "Model.source_for", "SaliqError.problem"}
"""Only saliq's other modules call these methods."""


def page() -> str:
    """Return the whole page: first the functions, then the classes, and last the errors."""
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "schemas"], docstring_parser="numpy")
    loader.load("saliq_schemas.errors")
    saliq = loader.load("saliq")
    public = {str(name): saliq[str(name)].final_target for name in saliq.exports}
    errors = [name for name, each in public.items() if each.module.name == "errors"]
    names = sorted(public.keys() - errors, key=lambda name: (name[0].isupper(), name))
    names.append("SaliqError")

    links = (f"[`{name}`](#{'class-' * name[0].isupper()}saliq{name.lower()})" for name in names)
    parts = [INTRODUCTION, ", ".join(links)]
    for name in names:
        parts += entry(f"saliq.{name}", public[name], level=2)
        parts += methods(name, public[name])
        if name == "Client":
            for attribute, path in CLIENT_PARTS.items():
                parts += methods(f"Client.{attribute}", saliq[path])
    subclasses = (name for name in errors if name not in names)
    parts.append("**Subclasses**")
    parts.append("\n".join(item(f"`{name}`", public[name].docstring.value) for name in subclasses))
    return re.sub(r"(?<!`)``(?!`)", "`", "\n\n".join(parts)) + "\n"


def methods(owner: str, described: griffe.Object) -> Iterator[str]:
    for name, method in described.functions.items():
        if not name.startswith("_") and f"{owner}.{name}" not in INTERNAL:
            yield from entry(f"{owner}.{name}", method, level=3)


def entry(name: str, described: griffe.Object, level: int) -> Iterator[str]:
    """Yield the paragraphs on one function, method or class."""
    yield f"{'#' * level} {'class ' * described.is_class}{name}"
    sections = described.docstring.parse(warnings=False)
    if described.is_function:
        yield f"`{name}({parameters(described)})`"
    elif any(section.kind == "parameters" for section in sections):
        yield f"`{name}({parameters(described['__init__'])})`"
    for section in sections:
        if section.kind == "text":
            yield section.value
        elif section.kind == "examples":
            yield from (f"```pycon\n{code}\n```" for _, code in section.value)
        else:
            yield f"**{section.kind.value.capitalize()}**"
            yield "\n".join(items(section.value))


def parameters(function: griffe.Function) -> str:
    """Return the signature without its types, which the docstring gives in plainer words."""
    words = []
    for each in function.parameters:
        if each.kind is griffe.ParameterKind.keyword_only and "*" not in words:
            words.append("*")
        if each.kind is griffe.ParameterKind.var_keyword:
            words.append(f"**{each.name}")
        elif each.name != "self":
            default = each.default
            if isinstance(default, griffe.ExprName):  # Show a constant's value, not its name.
                default = default.resolved.value
            words.append(each.name if default is None else f"{each.name}={default}")
    return ", ".join(words)


def items(elements: list[griffe.DocstringElement]) -> Iterator[str]:
    """Yield the parameters, attributes, results or errors of one section, as a list's items."""
    # Parameters that the docstring describes together share an item.
    groups = groupby(elements, lambda each: (str(each.annotation or ""), each.description))
    for (kind, text), group in groups:
        names = ", ".join(f"`{each.name}`" for each in group if getattr(each, "name", ""))
        if kind.startswith("(") and kind.endswith(")"):  # griffe takes "a, b or c" for a tuple.
            kind = kind[1:-1]
        if not names:
            yield item(f"`{kind}`", text)
        else:
            yield item(names if kind in ("", "Any") else f"{names} ({kind})", text)


def item(term: str, text: str) -> str:
    return f"- {term}: {' '.join(text.split())}" if text else f"- {term}"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
