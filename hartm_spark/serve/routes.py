"""The HTTP routes. They parse arguments and pass them to the explorer."""

import datetime
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field
from starlette.exceptions import HTTPException

from hartm_spark.errors import InputError
from hartm_spark.serve.explorer import Explorer, NotFound
from hartm_spark.serve.selection import Selection, Sort

_MOST_LISTED = 200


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
    q: Annotated[str, Query(description='Words and "quoted phrases", all of which must occur.')] = "",
    first: Annotated[Day | None, Query(alias="from")] = None,
    last: Annotated[Day | None, Query(alias="to")] = None,
    filters: Annotated[tuple[str, ...], Query(alias="filter", description="FIELD:VALUE", max_length=50)] = (),
    status: str | None = None,
    sort: Sort | None = None,
) -> Selection:
    return Selection(topic, q, first, last, filters, status, sort)


Selected = Annotated[Selection, Depends(_selection)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Limit = Annotated[int, Query(ge=0, le=_MOST_LISTED)]


def create_app(explorer: Explorer, page: bytes) -> FastAPI:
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

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    def home() -> Response:
        return HTMLResponse(page)

    @app.get("/api/collection")
    def collection() -> Response:
        """The collection's size, dates and fields."""
        return JSONResponse(explorer.collection)

    @app.get("/api/values")
    def values(field: str, q: str = "") -> Response:
        """A field's commonest values that contain `q`."""
        return JSONResponse(explorer.values(field, q))

    @app.get("/api/topics")
    def topics() -> Response:
        """Every topic, with its parents and its number of documents."""
        return JSONResponse(explorer.topics())

    @app.get("/api/documents")
    def documents(selection: Selected, offset: Offset = 0, limit: Limit = 25) -> Response:
        """One page of the selected documents."""
        return JSONResponse(explorer.documents(selection, offset, limit))

    @app.get("/api/documents.csv")
    def download(selection: Selected) -> Response:
        """All the selected documents."""
        headers = {"Content-Disposition": 'attachment; filename="documents.csv"'}
        return StreamingResponse(explorer.download(selection), headers=headers, media_type="text/csv")

    @app.get("/api/search")
    def search(selection: Selected, offset: Offset = 0, limit: Limit = 25) -> Response:
        """One page of the selected documents, and the topics that match `q`."""
        return JSONResponse(explorer.search(selection, offset, limit))

    @app.get("/api/document")
    def document(
        key: int | None = None,
        document_id: Annotated[str | None, Query(alias="id")] = None,
        mark: Annotated[str | None, Query(description="The page's own way to choose among rows with one id.")] = None,
    ) -> Response:
        """One document, with its text, topics and nearest neighbours."""
        return JSONResponse(explorer.document(key, document_id, mark))

    @app.post("/api/label")
    def label(new: NewText) -> Response:
        """The topics of a new text, and the documents nearest to it."""
        # JSON can spell half an emoji, which UTF-8 cannot hold.
        return JSONResponse(explorer.label(new.text.encode(errors="replace").decode(), new.top))

    @app.get("/api/compare")
    def compare(by: str = "date", level: int | None = None, unit: str | None = None) -> Response:
        """Each topic's share by period, kept column or tag."""
        return JSONResponse(explorer.compare(by, level, unit).as_json())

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
