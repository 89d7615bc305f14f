"""The commands that correct a model."""

import logging
from typing import Annotated

from typer import Argument, Context

from hartm_spark.cli import options as o

log = logging.getLogger(__name__)


def rename(
    context: Context,
    model: o.ModelPath,
    topic: Annotated[str, Argument(help="A topic's id, such as L2T17.")],
    name: Annotated[str, Argument(help="Its new name.")],
) -> None:
    """Give a topic a name of your own."""
    from hartm_spark.workflows import models

    models.store_names(models.renamed(o.opened_model(context), {topic: name}))
    log.info("Renamed %s", topic.upper())


COMMANDS = (rename,)
