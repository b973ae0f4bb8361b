"""Makes api.md from the docstrings of the public names: ``python docs/api.py``."""

import inspect
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import taxosim

GROUPS = {
    "Studies": ["run", "resume", "merge", "load_study", "Study", "graph", "block", "Output"],
    "Results of a study": ["open", "Run", "unstack", "compare", "report"],
    "Sharing a study": ["describe", "export", "archive"],
    "Tables of any cube": [f"tables.{name}" for name in taxosim.tables.__all__],
    "Your own data": ["analyze", "AnalysisResult", "Subgroups", "generate", "power"],
    "Reference standards": ["reference", "ReferenceResult", "ReferenceSubgroups"],
    "Errors": ["TaxosimError", "InputError", "Stopped"],
}
SHOWN = {"Study": ["factors", "compute", "data", "figures"], "Output": ["shape"]}
"""Of classes whose other members serve the engine."""
LEAD = """# Python API

Every public name of `taxosim`. The examples assume `import taxosim`, and a run of `study1a` with 20
samples in `runs/example`. `taxosim.__version__` is the version. `python docs/api.py` makes this
page from the docstrings.
"""


def without_repeats(items, name, earlier):
    """Parameters that an earlier function has too, word for word, are only named."""
    shared = defaultdict(list)
    for item in items:
        if (first := earlier.setdefault(item, name)) == name:
            yield item
        else:
            shared[first].append(f"`{re.search(r'[a-z_]+', item)[0]}`")
    for first, names in shared.items():
        yield f"- {', '.join(names)}: as in `taxosim.{first}`."


def section(title, body, name, earlier):
    if title == "Examples":
        return f"```pycon\n{body.strip()}\n```"
    if title == "Notes":
        return body.strip()
    entries = re.findall(r"^(\S.*)((?:\n {4}.*)*)", body, re.M)
    items = [f"- `{term}` {' '.join(text.split())}".rstrip() for term, text in entries]
    if title == "Parameters":
        items = without_repeats(items, name, earlier)
    return "\n".join([f"**{title}**\n", *items])


def markdown(docstring, name, earlier):
    lead, *parts = re.split(r"^([\w ]+)\n-{3,}\n", docstring.replace("``", "`"), flags=re.M)
    sections = zip(parts[::2], parts[1::2], strict=True)
    return "\n\n".join([lead.strip(), *(section(*each, name, earlier) for each in sections)])


def call(function):
    parameters = inspect.signature(function).parameters.values()
    first = [p.name for p in parameters if p.kind < p.KEYWORD_ONLY and p.name != "self"]
    more = ["..."] * any(p.kind >= p.KEYWORD_ONLY for p in parameters)
    return f"({', '.join(first + more)})"


def members(thing):
    """Of a class, with those that it inherits from classes of ours."""
    ours = [each for each in getattr(thing, "__mro__", ()) if each.__module__.startswith("taxosim")]
    return {name: value for each in reversed(ours) for name, value in vars(each).items()}


def entry(name, earlier):
    thing = taxosim
    for part in name.split("."):
        thing = getattr(thing, part)
    yield f"### `taxosim.{name}{'' if inspect.isclass(thing) else call(thing)}`"
    yield markdown(inspect.getdoc(thing), name, earlier)
    for member, value in members(thing).items():
        method = inspect.isfunction(value)
        shown = method or isinstance(value, property | cached_property)
        public = member in SHOWN[name] if name in SHOWN else not member.startswith("_")
        if shown and public and value.__doc__:
            text = markdown(inspect.getdoc(value), name, earlier)
            yield f"**`{name}.{member}{call(value) if method else ''}`**: {text}"


def page():
    parts, earlier = [LEAD.strip()], {}
    for title, names in GROUPS.items():
        parts += [f"## {title}", *(part for name in names for part in entry(name, earlier))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
