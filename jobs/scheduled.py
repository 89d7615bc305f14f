"""The steps of hartm_dag.py that are no command. Only that DAG calls this, with a step's name and a JSON object."""

import json
import sys
from pathlib import Path
from typing import Any

from hartm_spark.cli.options import layers
from hartm_spark.cli.progress import show_log
from hartm_spark.errors import InputError
from hartm_spark.workflows import scheduled
from hartm_spark.workflows.runs import Request


def main(step: str, documents: str, config: str | None, settings: list[str], **rest: Any) -> None:
    request = Request([documents], layers(Path(config) if config else None, settings))
    if step == "prepare":
        scheduled.prepare_interval(request, **rest)
    else:
        scheduled.assess(reference=request, gate=scheduled.Gate(**rest.pop("gate")), **rest)


if __name__ == "__main__":
    show_log()
    try:
        main(sys.argv[1], **json.loads(sys.argv[2]))
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
