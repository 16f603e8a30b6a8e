"""Refill the listings of reference.md from the code: python docs/write_reference.py.

A listing stands between ``<!-- MODULE [NAME ...] -->`` and ``<!-- end -->``. With no names, it has
all of the module's public ones.
"""

import importlib
import inspect
import re
from pathlib import Path

PAGE = Path(__file__).with_name("reference.md")
LISTING = re.compile(r"<!-- (nearkin[\w. ]*) -->\n.*?<!-- end -->", re.DOTALL)
# Stated once, at the top of the page.
PROTOCOL = re.compile(r"[gs]et_params|set_output|get_metadata_routing|set_\w+_request")


def call(name, function):
    """Spell a call with its defaults, and without annotations."""
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    text = str(inspect.Signature(parameters))
    return name + re.sub(r"<class '([\w.]+)'>", r"\1", text)


def summary(thing):
    return " ".join(inspect.getdoc(thing).partition("\n\n")[0].split()).replace("``", "`")


def members(kind):
    for name in dir(kind):
        if not name.startswith("_") and not PROTOCOL.fullmatch(name):
            member = getattr(kind, name)
            # A property under another name than its own only withdraws an inherited method.
            if isinstance(member, property) and member.fget.__name__ == name:
                yield f"`{name}`"
            elif getattr(member, "__module__", "").startswith("nearkin") and callable(member):
                yield f"`{call(name, member)}`"


def entry(name, thing):
    if isinstance(thing, type) and issubclass(thing, Exception):
        return f"- **`{name}`**\\\n  {summary(thing)}\n"
    lines = [f"- **`{name}`**`{call('', thing)}`", f"  {summary(thing)}"]
    if isinstance(thing, type) and (offered := list(members(thing))):
        lines.append(f"  {', '.join(offered)}")
    return "\\\n".join(lines) + "\n"


def listing(match):
    path, *names = match[1].split()
    module = importlib.import_module(path)
    entries = "".join(entry(name, getattr(module, name)) for name in names or module.__all__)
    return f"<!-- {match[1]} -->\n{entries}<!-- end -->"


if __name__ == "__main__":
    PAGE.write_text(LISTING.sub(listing, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
