"""Draw the pictures of manuscript.md by its own commands: ``python docs/images/plots.py``."""

import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

HERE = Path(__file__).parent

if __name__ == "__main__":
    page = (HERE.parent / "manuscript.md").read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for code, name in re.findall(r"^```\w+\n(# (\w+\.\w+)\n.*?)^```", page, re.M | re.S):
            Path(folder, name).write_text(code)
        for line in re.findall(r"^taxosim (?:run|plot) .*", page, re.M):
            subprocess.run(shlex.split(line.replace(".pdf", ".png")), cwd=folder, check=True)
        for path in Path(folder).glob("*.png"):
            Image.open(path).reduce(4).quantize(128).save(HERE / f"plot-{path.name}")
