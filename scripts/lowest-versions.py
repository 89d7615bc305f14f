"""Print pip's constraints that hold each library at the lowest version that pyproject.toml allows."""

import sys
import tomllib
from pathlib import Path

# Some are for contributors, and `connect` needs a later PySpark than the lowest.
LEFT_OUT = ("benchmarks", "connect", "dev", "test")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [needed for name, needed in project["optional-dependencies"].items() if name not in LEFT_OUT]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        if ">=" not in requirement.partition(";")[0]:
            sys.exit(f"pyproject.toml gives no lowest version for {requirement}")
        print(requirement.replace(">=", "==", 1))
