"""The HTTP routes. They parse arguments and pass them to the explorer, once there is one."""

import asyncio
import datetime
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from hartm_spark.errors import InputError
from hartm_spark.serve.explorer import Explorer, NotFound
from hartm_spark.serve.following import Following
from hartm_spark.serve.map import Box
from hartm_spark.serve.pages import data_of
from hartm_spark.serve.selection import Selection, Sort

_MOST_LISTED = 200
_BOX = r"^(-?[0-9]{1,9},){3}-?[0-9]{1,9}$"
_LOOK_EVERY = 0.1  # seconds, for a request that waits
_NO_INDEX = 424  # Failed Dependency. The API's errors are all from 400 to 499.


class NewText(BaseModel):
    text: str
    top: Annotated[int, Field(ge=0, le=_MOST_LISTED, description="How many similar documents to list.")] = 10


def _day(text: str) -> datetime.date:
    """Pydantic alone would read a bare year as seconds since 1970."""
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date such as 2024-01-31") from None


Day = Annotated[datetime.date, BeforeValidator(_day)]


def _check_argument_names(request: Request) -> None:
    """A misspelt filter would otherwise select the whole collection."""
    operations = request.app.openapi()["paths"].get(request.scope["route"].path)
    if not operations:  # The page itself, to whose address a link may add anything.
        return
    known = [argument["name"] for argument in operations[request.method.lower()].get("parameters", [])]
    for name in request.query_params:
        if name not in known:
            raise InputError(f"there is no argument {name!r}; this route takes {', '.join(known) or 'none'}")


def _selection(
    topic: Annotated[str | None, Query(description="A topic that the document's path goes through.")] = None,
    q: Annotated[str, Query(description='Words and "exact phrases" that must occur, or with a minus not.')] = "",
    first: Annotated[Day | None, Query(alias="from")] = None,
    last: Annotated[Day | None, Query(alias="to")] = None,
    filters: Annotated[tuple[str, ...], Query(alias="filter", description="FIELD:VALUE", max_length=50)] = (),
    status: str | None = None,
    sort: Sort | None = None,
) -> Selection:
    return Selection(topic, q, first, last, filters, status, sort)


def _box(box: Annotated[str | None, Query(pattern=_BOX, description="LEFT,TOP,RIGHT,BOTTOM")] = None) -> Box:
    return Box(*map(int, box.split(","))) if box else Box()


Boxed = Annotated[Box, Depends(_box)]
Selected = Annotated[Selection, Depends(_selection)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=0, le=_MOST_LISTED)]


async def _explorer(served: Following, request: Request) -> Explorer:
    """Wait for the index. That takes no thread, so any number of requests can wait while others are answered."""
    while not served.site:
        if served.failure:
            raise HTTPException(_NO_INDEX, served.failure)
        if await request.is_disconnected():  # Otherwise all that clients gave up on would be run in the end.
            raise HTTPException(_NO_INDEX, "the client has gone")
        await asyncio.sleep(_LOOK_EVERY)
    return served.site.explorer


def create_app(served: Following) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="hartm serve",
        version="1",
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
        dependencies=[Depends(_check_argument_names)],
    )
    for kind in (InputError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)

    async def answer(request: Request, ask: Callable[[Explorer], Any]) -> Response:
        """A request stays with the version that it is given here."""
        explorer = await _explorer(served, request)
        return await run_in_threadpool(lambda: JSONResponse(ask(explorer)))

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(served.page)

    @app.get("/api/page", include_in_schema=False)
    async def page_data() -> Response:
        """For a page that was opened before the index was ready."""
        return Response(data_of(served.page), media_type="application/json")

    @app.get("/api/progress")
    async def progress() -> Response:
        """How far the index is. It answers at once."""
        return JSONResponse(served.progress())

    @app.get("/api/collection")
    async def collection(request: Request) -> Response:
        """The collection's size, dates and fields."""
        return await answer(request, lambda explorer: explorer.collection)

    @app.get("/api/values")
    async def values(request: Request, field: str, q: str = "") -> Response:
        """A field's commonest values that contain `q`."""
        return await answer(request, lambda explorer: explorer.values(field, q))

    @app.get("/api/tree")
    def tree() -> Response:
        """Every topic, with its parents. It answers at once."""
        return JSONResponse(served.tree.topics())

    @app.get("/api/topics")
    async def topics(request: Request) -> Response:
        """Every topic, with its parents and its number of documents."""
        return await answer(request, Explorer.topics)

    @app.get("/api/documents")
    async def documents(request: Request, selection: Selected, offset: Offset = 0, limit: Limit = 25) -> Response:
        """One page of the selected documents."""
        return await answer(request, lambda explorer: explorer.documents(selection, offset, limit))

    @app.get("/api/documents.csv")
    async def download(request: Request, selection: Selected) -> Response:
        """All the selected documents."""
        explorer = await _explorer(served, request)
        chunks = await run_in_threadpool(explorer.download, selection)
        headers = {"Content-Disposition": 'attachment; filename="documents.csv"'}
        return StreamingResponse(chunks, headers=headers, media_type="text/csv")

    @app.get("/api/search")
    async def search(request: Request, selection: Selected, offset: Offset = 0, limit: Limit = 25) -> Response:
        """One page of the selected documents, and the topics that match `q`."""
        return await answer(request, lambda explorer: explorer.search(selection, offset, limit))

    @app.get("/api/map")
    async def document_map(request: Request, selection: Selected, box: Boxed) -> Response:
        """The places of the selected documents on the map, or of a sample of them."""
        return await answer(request, lambda explorer: explorer.map.dots(selection, box))

    @app.get("/api/document")
    async def document(
        request: Request,
        key: int | None = None,
        document_id: Annotated[str | None, Query(alias="id")] = None,
        mark: Annotated[str | None, Query(description="The page's own way to choose among rows with one id.")] = None,
    ) -> Response:
        """One document, with its text, topics and nearest neighbours."""
        return await answer(request, lambda explorer: explorer.document(key, document_id, mark))

    @app.post("/api/label")
    async def label(request: Request, new: NewText) -> Response:
        """The topics of a new text, and the documents nearest to it. With a `top` of 0 it answers at once."""
        text = new.text.encode(errors="replace").decode()  # JSON can spell half an emoji, which UTF-8 cannot hold.
        if new.top:
            return await answer(request, lambda explorer: explorer.label(text, new.top))
        return await run_in_threadpool(lambda: JSONResponse(served.tree.labelled(text)[0]))

    @app.get("/api/compare")
    async def compare(
        request: Request,
        by: str = "date",
        level: int | None = None,
        unit: str | None = None,
        adjust: Annotated[tuple[str, ...], Query(description="Columns to hold fixed.", max_length=10)] = (),
        cluster: Annotated[str | None, Query(description="Documents that share its value are not independent.")] = None,
        outcome: Annotated[str | None, Query(description="A number or a yes/no, in place of `by`.")] = None,
    ) -> Response:
        """Each topic's share by period, kept column or tag; or its effect on an outcome."""
        options = {"adjust": tuple(filter(None, adjust)), "cluster": cluster, "outcome": outcome}
        given = {name: value for name, value in options.items() if value}  # A form sends its empty fields too.
        return await answer(request, lambda explorer: explorer.compare(by, level, unit, **given).as_json())

    return app


async def _explain(_: Request, error: Any) -> Response:
    """Every error is {"error": a sentence}."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": "; ".join(map(_reason, error.errors()))}, 400)
    return JSONResponse({"error": str(error)}, 404 if isinstance(error, NotFound) else 400)


def _reason(fault: dict[str, Any]) -> str:
    if tuple(fault["loc"]) == ("body",) or fault["type"] == "json_invalid":
        return 'the body must be JSON such as {"text": "..."}, sent with Content-Type: application/json'
    return f"{fault['loc'][-1]}: {fault['msg'].removeprefix('Value error, ')}"
