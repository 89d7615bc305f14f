"""The commands that take in the whole collection."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from hartm_spark.cli import options as o
from hartm_spark.cli.printing import show_result


def serve(
    model: o.ModelPath,
    table: o.Table = None,
    host: Annotated[str, Option("--host", metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option("--allow-host", metavar="NAME", help="Answer to this host name too.")
    ] = None,
    index: Annotated[
        Path | None, Option("--index", metavar="DIR", help="Keep the index here, with its copy of the texts.")
    ] = None,
    title: Annotated[str | None, Option("--title", metavar="TEXT", help="The page's heading.")] = None,
) -> None:
    """Browse and search every document in a web page, with a JSON API. It is read-only.

    Given the ROOT of hartm publish, it goes over to each version that is published.
    """
    from hartm_spark.serve import server
    from hartm_spark.serve.site import open_draft

    with server.listen(host, port) as listener:
        web = server.Server(open_draft(model, table, index, title), listener, [host, *(allow_host or ())])
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A job that is started in the background ignores it.
        print(f"Serving {server.address_of(listener)} (Ctrl+C stops it)", flush=True)
        with suppress(KeyboardInterrupt):  # It is how a server ends, and needs no advice on going on with training.
            return web.run()
    raise SystemExit(130)


def compare(
    context: Context,
    model: o.ModelPath,
    by: Annotated[str, Option("--by", metavar="COLUMN", help="date, a kept column or a modality of tags.")] = "date",
    level: Annotated[int | None, Option("--level", metavar="N", help="Default: all levels.")] = None,
    period: Annotated[
        str | None, Option("--period", metavar="P", help="day, week, month, quarter or year. Default: by the dates.")
    ] = None,
    adjust: Annotated[
        list[str] | None, Option("--adjust", metavar="COLUMN", help="Hold this column fixed. Repeatable.")
    ] = None,
    cluster: Annotated[
        str | None, Option("--cluster", metavar="COLUMN", help="Allow for threads or authors with many documents.")
    ] = None,
    outcome: Annotated[
        str | None, Option("--outcome", metavar="COLUMN", help="List the topics that go with this number or yes/no.")
    ] = None,
    in_full: Annotated[bool, Option("--all", help="List every finding, each with its documents' address.")] = False,
    out: Annotated[str | None, Option("--out", metavar="FILE", help="Write every figure as CSV, too.")] = None,
    table: o.Table = None,
    as_json: o.AsJson = False,
    engine: o.Engine = None,
    master: o.Master = None,
    remote: o.Remote = None,
    scratch: o.Scratch = None,
) -> None:
    """List the topics that rose, fell or peaked, that set each group apart, or that go with an outcome."""
    from hartm_spark.views.comparison import comparison_lines
    from hartm_spark.workflows import browse

    opened = o.opened_model(context)
    found = browse.compare(opened, by, level, period, out, adjust=adjust or (), cluster=cluster, outcome=outcome)
    show_result(found.as_json(), comparison_lines(found, in_full, is_saved=bool(out)), as_json)


COMMANDS = (serve, compare)
