"""The pages that MkDocs adds to this folder's: the README, changelog, examples and reference.

Links are written to work in a checkout, and are adjusted here for the site.
"""

import inspect
import re
from collections import defaultdict
from pathlib import Path

import griffe
import typer.main
from mkdocs.structure.files import File

from nearkin.cli._commands import app

ROOT = Path(__file__).parents[1]
PRIVATE = {"base", "cli", "columns", "spaces", "tables"}
UNLISTED = (
    ".get_metadata_routing",  # Only scikit-learn calls it.
    ".Model.__init__",  # Only `train` and `load` do.
    "._ShardedPredictor.predict",  # This declaration would hide the method that is inherited.
)
TITLES = {"base": "Pipelines and errors", "tables": "Results"}
SHARED_ENTRY = re.compile(r"^(\w+(?:, \**\w+)+)((?: : .*)?(?:\n    .*)*)$", re.MULTILINE)
CHOICES = re.compile(r"(?<= : )\{(.*?)\}")
reference = {}  # From a page's path to its title and its text.


class Corrections(griffe.Extension):
    """Put right what griffe, which reads the source for the reference, would get wrong."""

    def on_instance(self, obj, **_):
        if obj.docstring:
            # Parameters that share an entry would all get the first one's type and default.
            text = SHARED_ENTRY.sub(
                lambda match: "\n".join(name + match[2] for name in match[1].split(", ")),
                obj.docstring.value,
            )
            # The first of some choices in braces would be shown as the default.
            obj.docstring.value = CHOICES.sub(lambda match: match[1].replace(", ", " | "), text)
        elif "property" in obj.labels:
            obj.docstring = griffe.Docstring("", parent=obj)  # Or else it would be left out.

    def on_attribute_instance(self, attr, **_):
        if attr.parent.is_module:
            attr.value = None  # It would be shown as its source, which names helpers.

    def on_class_members(self, cls, **_):
        for name, member in list(cls.members.items()):
            if member.path.endswith(UNLISTED):
                cls.del_member(name)

    def on_class_instance(self, cls, **_):
        # `with_parameters` gives a class the constructor of a dataclass.
        for decorator in cls.decorators:
            if decorator.callable_path.endswith(".with_parameters"):
                decorator.value = griffe.ExprName("dataclass", parent="dataclasses")


def public_names():
    """Return the shortest path of each public name, grouped by the package that defines it."""
    top = griffe.load("nearkin", search_paths=[ROOT / "src"])
    packages = [each for each in top.members.values() if not each.is_alias and each.is_subpackage]
    paths = {}
    for package in [top, *(each for each in packages if each.name not in PRIVATE)]:
        for name in package.exports:
            paths.setdefault(package[name].canonical_path, f"{package.path}.{name}")
    groups = defaultdict(list)
    for definition, path in sorted(paths.items(), key=lambda pair: pair[1].lower()):
        groups[definition.split(".")[1]].append(path)
    return dict(sorted(groups.items()))


def command_pages():
    """Yield the help text of each command, in Markdown."""
    group = typer.main.get_command(app)
    yield f"# Commands\n\n{group.help}"
    for name, command in group.commands.items():
        lines = ["| Argument | Meaning |", "|---|---|"]
        for parameter in command.params:
            flags = [each for each in parameter.opts + parameter.secondary_opts if each[0] == "-"]
            value = parameter.metavar or ("" if parameter.is_flag else "VALUE")
            spelling = f"{', '.join(flags)} {value}".strip()
            lines.append(f"| `{spelling}` | {parameter.help} |")
        yield f"## nearkin {name}\n\n{inspect.cleandoc(command.help)}\n\n" + "\n".join(lines)


def on_config(config):
    reference["reference/commands.md"] = "Commands", "\n\n".join(command_pages())
    for package, paths in public_names().items():
        title = TITLES.get(package, package.replace("_", " ").capitalize())
        entries = [f"# {title}", *(f"::: {path}" for path in paths)]
        reference[f"reference/{package}.md"] = title, "\n\n".join(entries)
    section = next(each["Reference"] for each in config.nav if "Reference" in each)
    section += reference


def on_files(files, config):
    for name, path in ("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md"):
        text = (ROOT / name).read_text(encoding="utf-8")
        files.append(File.generated(config, path, content=text.replace("](docs/", "](")))
    for path in filter(Path.is_file, (ROOT / "examples").iterdir()):
        files.append(File.generated(config, f"examples/{path.name}", abs_src_path=str(path)))
    for path, (_, text) in reference.items():
        files.append(File.generated(config, path, content=text))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "reference.md":
        links = [f"- [{title}]({path})" for path, (title, _) in reference.items()]
        return markdown + "\n" + "\n".join(links)
    # On the site, examples/ is inside docs/.
    markdown = re.sub(r"\]\(((?:\.\./)*)\.\./examples/", r"](\1examples/", markdown)
    return markdown.replace("](../docs/", "](../").replace("](../README.md", "](index.md")
