"""Takes the author's machine out of the texts of a run."""

import base64
import getpass
import json
import pickle
import pickletools
import re
import socket
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import Any

_FOLDERS = r"(?<![\w.:/\\)\]])(?:[A-Za-z]:|~)?(?:[/\\]+(?!\s)[^/\\'\"`:;<>]+)+[/\\]+(?=[\w.])"
"""Those of a full path, in running text."""
_NOBODY = {"root", "localhost", ""}


class Scrubber:
    """``places`` has, for some of the author's folders, the one that stands for it."""

    def __init__(self, places: Mapping[str, str]) -> None:
        self._private = [x for x in (str(Path.home()), *places) if PureWindowsPath(x).name]
        self._places = {
            spelling: other
            for folder, other in places.items()
            if PureWindowsPath(folder).name
            for spelling in (folder, folder.replace("\\", "/"), folder.replace("\\", "\\\\"))
        }
        longest = sorted(self._places, key=len, reverse=True)
        self._pattern = re.compile(
            rf"(?<![\w.])({'|'.join(map(re.escape, longest)) or '(?!)'})(?![\w.-])"
        )
        host = socket.gethostname()
        names = {host, host.partition(".")[0], getpass.getuser()} - _NOBODY
        self._names = re.compile(
            rf"\b({'|'.join(map(re.escape, sorted(names, reverse=True))) or '(?!)'})\b"
        )

    def paths(self, value: Any) -> Any:
        """In code or a spec, only the known folders change, so that it still runs."""
        if isinstance(value, str):
            return self._pattern.sub(lambda found: self._places[found[1]], value)
        if isinstance(value, dict):
            return {self.paths(key): self.paths(each) for key, each in value.items()}
        return [*map(self.paths, value)] if isinstance(value, list | tuple) else value

    def finds(self, name: str, content: bytes) -> bool:
        """Whether a file still has the author's home or one of the known folders."""
        if name.endswith(".pickle.txt"):  # A Path is pickled as its parts.
            steps = pickletools.genops(base64.b64decode(content))
            content = "/".join(x for _, x, _ in steps if isinstance(x, str)).encode(
                errors="replace"
            )
        parts = (PureWindowsPath(folder).parts[1:] for folder in self._private)
        spellings = (r"[/\\]+" + r"[/\\]+".join(map(re.escape, own)) for own in parts)
        pattern = rf"(?<![\w.])({'|'.join(spellings) or '(?!)'})(?![\w.-])"
        return bool(re.search(pattern.encode(), content))

    def message(self, text: str) -> str:
        """Of any path, only the file's name stays."""
        return self._names.sub("[name]", re.sub(_FOLDERS, "", text))

    def source(self, name: str, text: str) -> str:
        """A file of code, or a function that was frozen from a script."""
        if name.endswith(".pickle.txt"):
            return self._pickle(text)
        if not name.endswith(".snapshot.json"):
            return str(self.paths(text))
        found = json.loads(text)
        found["pickled"] = self._pickle(found["pickled"]) if found["pickled"] else ""
        return json.dumps(found | {"file": "", "source": self.paths(found["source"])}, indent=1)

    def _pickle(self, text: str) -> str:
        """Its strings are rewritten one by one, so nothing in it is executed."""
        content, parts = base64.b64decode(text), []
        steps = [*pickletools.genops(content), (None, None, len(content))]
        for (code, value, start), (*_, end) in pairwise(steps):
            if code and "UNICODE" in code.name and isinstance(value, str):
                is_code = PureWindowsPath(value).anchor and re.search(r"\.(pyc?|ipynb)$", value)
                plain = PureWindowsPath(value).name if is_code else self.paths(value)
                encoded = plain.encode("utf-8", "surrogatepass")
                parts += [pickle.BINUNICODE, len(encoded).to_bytes(4, "little"), encoded]
            elif code and code.name != "FRAME":
                parts.append(content[start:end])
        return base64.b64encode(b"".join(parts)).decode()
