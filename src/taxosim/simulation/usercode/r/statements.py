"""An R file's statements, without comments or layout, and which of them a function can reach.

The rule is that for Python. A *plain* statement only names a function or a literal, and counts
where that name is used. Any other counts for all the file's blocks, with all that it names.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

_TOKEN = re.compile(
    r"""[rR](["'])(-*)(?:\(.*?\)|\[.*?\]|\{.*?\})\2\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
    r"|`[^`]*`|%[^%\n]*%|#[^\n]*|[\w.]+|<<-|<-|->>|->|:::?|[<>=!]=|&&|\|[|>]|\n|\S",
    re.DOTALL,
)
_WORD = re.compile(r"[\w.]+")
_HEADS = {"function", "\\", "if", "for", "while"}
_LOOKUPS = {
    *("get", "get0", "mget", "exists", "ls", "eval", "parse", "do.call", "match.fun", "call"),
    *("getFunction", "globalenv", ".GlobalEnv", "environment", "parent.frame", "sys.function"),
}
"""Ways to find a name that the source does not spell out."""

Statement = tuple[str, ...]


def statements(text: str) -> list[Statement]:
    """Each as its tokens. A line's end is one only where it ends an expression within braces."""
    found, own, opened, complete = [], list[str](), list[str](), False
    for token in (match[0] for match in _TOKEN.finditer(text + "\n")):
        if token in ("\n", ";"):
            if complete and not opened:
                found.append(tuple(own))
                own, complete = [], False
            elif complete and opened[-1] == "{":
                own.append(";")
                complete = False
        elif token in ("(", "[", "{"):
            opened.append("head" if token == "(" and own and own[-1] in _HEADS else token)
            own.append(token)
            complete = False
        elif token in (")", "]", "}"):
            complete = not opened or opened.pop() != "head"
            own[len(own) - (own[-1:] == [";"]) :] = [token]
        elif not token.startswith("#"):
            own.append(token)
            complete = token not in ("else", "repeat") and bool(re.match(r"[\w.\"'`]", token))
    return [*found, tuple(own)] if own else found


def quoted(text: str) -> Iterator[tuple[Statement, str]]:
    """Each text in quotes, with the four tokens before it."""
    for statement in statements(text):
        for at, token in enumerate(statement):
            if token[0] in "\"'":
                yield statement[max(at - 4, 0) : at], token[1:-1]


def sourced(text: str) -> list[str]:
    """The files that it names in ``source(...)``."""
    calls = (("source", "("), ("source", "(", "file", "="))
    return [name for before, name in quoted(text) if before[-2:] in calls or before in calls]


def packages(found_in: Iterable[Statement]) -> dict[str, bool]:
    """Those that are named, each with whether it is surely needed, as with ``::``."""
    found: dict[str, bool] = {}
    for statement in found_in:
        for first, second, third, fourth in zip(*(statement[at:] for at in range(4)), strict=False):
            if second in ("::", ":::"):
                found[first] = True
            elif first in ("library", "require", "requireNamespace") and second == "(":
                name = third.strip("\"'")
                found[name] = found.get(name, False) or (first, fourth) == ("library", ")")
    return found


def reached(
    files: Mapping[str, str], name: str, texts: Iterable[str]
) -> frozenset[tuple[str, int, Statement]]:
    """What can decide a function's results, with each statement's place.

    R builds names from texts, so one in quotes or in the spec stands for any name that holds it.
    """
    every = [(path, each) for path, text in files.items() for each in statements(text)]
    bound = Counter(each[0] for _, each in every if _is_plain(each))
    plain, found, places = {}, set[tuple[str, int, Statement]](), Counter[str]()
    waiting = [name, *_words([f'"{text}"' for text in texts])]
    for path, each in every:
        if _is_plain(each) and bound[each[0]] == 1:
            plain[each[0]] = path, places[path], each
        else:
            places[path] += 1
            found.add((path, places[path], each))
            waiting += _words(each)
    while waiting:
        if (word := waiting.pop()) in _LOOKUPS:
            waiting += plain
        if word.startswith('"'):
            waiting += [known for known in plain if word[1:] in known and word[2:]]
        if entry := plain.pop(word, None):
            found.add(entry)
            waiting += _words(entry[2])
    return frozenset(found)


def _is_plain(statement: Statement) -> bool:
    """A function with a dot in its name may be a method, which is called without being named."""
    name, sign, value, *rest = (*statement, "", "", "")[: max(len(statement), 3)]
    if sign not in ("<-", "=") or not _WORD.fullmatch(name):
        return False
    if value == "function":
        return "." not in name
    return not rest and bool(re.match(r"[\d\"']|(TRUE|FALSE|NULL)$", value))


def _words(statement: Sequence[str]) -> list[str]:
    """Those of a text come a second time, after a quotation mark."""
    words = [word for token in statement for word in _WORD.findall(token)]
    texts = (token for token in statement if token[-1] in "\"'")
    return words + [f'"{word}' for text in texts for word in _WORD.findall(text)]
