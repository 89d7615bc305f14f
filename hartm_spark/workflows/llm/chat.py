"""A client for the chat completions of an OpenAI-compatible server."""

from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from hartm_spark.errors import InputError
from hartm_spark.workflows.llm.replies import Reply, reply_in

KEY_VARIABLE = "HARTM_LLM_API_KEY"
"""Not OPENAI_API_KEY, which would go to whichever server the user named."""
Messages = list[dict[str, str]]
RETRY = Retry(
    total=5,
    connect=1,
    read=1,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,
    backoff_factor=1,
    retry_after_max=120,
    raise_on_status=False,
)
_SHORT_REPLY = 24  # tokens: room for a label, and little else
_LONG_REPLY = 4000  # for a model that reasons before it answers
_BAD_REQUEST = (400, 422)
_MAY_BE_FILTERED = (*_BAD_REQUEST, 403, 451)


class ServerError(OSError):
    """The server gave no answer, even when asked again."""


class ChatServer:
    def __init__(self, url: str, model: str, key: str | None = None, timeout: float = 60) -> None:
        """`url` is the server's root, its base such as ``https://example.com/v1``, or the whole endpoint."""
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError(f"{url!r} is not a server's address, such as http://localhost:8080/v1")
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a line break or another character that no key has")
        path = (parts.path.rstrip("/") or "/v1").removesuffix("/chat/completions") + "/chat/completions"
        self._url = parts._replace(path=path).geturl()
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"  # with no password, for messages
        self.model = model
        self.advice = ""  # what to try if no reply has been of use, going by the last one
        self._timeout = timeout
        self._options: dict[str, Any] = {"temperature": 0, "max_tokens": _SHORT_REPLY}
        self._session = requests.Session()
        self._session.mount(f"{parts.scheme}://", HTTPAdapter(max_retries=RETRY))
        if key:
            self._session.headers["Authorization"] = f"Bearer {key}"

    def ask(self, messages: Messages) -> str:
        """The reply's text. It is empty if the reply is not whole, or if the server refuses this one question."""
        reply = self._reply(messages)
        if reply.out_of_tokens and self._options.get("max_tokens") == _SHORT_REPLY:
            self._options["max_tokens"] = _LONG_REPLY
            reply = self._reply(messages)
        self.advice = reply.advice
        return reply.text

    def _reply(self, messages: Messages) -> Reply:
        response = self._send(messages)
        if response.status_code in _MAY_BE_FILTERED:
            # A content filter answers as a wrong key or model would, in each server's own words. But it lets this by.
            self._check(self._send([*messages[:-1], {"role": "user", "content": "Hello"}]))
            return Reply(advice=f"{self.address} refuses the topics' words with status {response.status_code}")
        self._check(response)
        try:
            return reply_in(response.json(), self._options.get("max_tokens"))
        except (ValueError, LookupError, TypeError, AttributeError):
            return Reply(advice=f"the reply from {self.address} is not a chat completion, so check the address")

    def _send(self, messages: Messages) -> requests.Response:
        """Some hosted reasoning models refuse both options. Those are dropped once that has been seen to help."""
        response = self._post(messages, self._options)
        if response.status_code in _BAD_REQUEST and self._options:
            response = self._post(messages, {})
            if response.status_code == 200:
                self._options = {}
        return response

    def _post(self, messages: Messages, options: dict[str, Any]) -> requests.Response:
        body = {"model": self.model, "messages": messages, **options}
        try:
            # A redirect would send the topics to a server that the user did not name.
            return self._session.post(self._url, json=body, timeout=self._timeout, allow_redirects=False)
        except requests.exceptions.SSLError:
            raise ServerError(f"{self.address} has no certificate that this machine trusts") from None
        except requests.RequestException:
            raise ServerError(f"{self.address} cannot be reached, or gave no answer in {self._timeout:g} s") from None

    def _check(self, response: requests.Response) -> None:
        status = response.status_code
        if status == 200:
            return
        answer = f"{self.address} answered {status} {response.reason}"
        if status in (401, 403):  # Its text is left out, since it may quote the key.
            raise InputError(answer, cure=f"put a valid key in {KEY_VARIABLE}")
        answer += f": {' '.join(response.text[:300].split())}" if response.text else ""
        if status in RETRY.status_forcelist or status >= 500:
            raise ServerError(answer)
        raise InputError(answer, cure="check the address and the model's name")
