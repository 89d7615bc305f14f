"""The layouts of chat exports: which files hold the messages, and which are only attachments and lists."""

import logging
import posixpath
import re
from collections import defaultdict
from dataclasses import replace

from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.finding.listing import File
from hartm_spark.inputs.formats.messages.message import exported_json
from hartm_spark.inputs.formats.messages.slack import is_day, user_name
from hartm_spark.inputs.opening.streams import errors_at
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import format_by_content, format_of
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

_DAYS_OPENED = 10  # of a folder that may be Slack's
_SLACK_MESSAGE = re.compile(r'"ts":\s*"\d{10}\.\d{6}"|"client_msg_id":')
_SLACK_LISTS = re.compile(
    r"((org_)?users|channels|groups|dms|mpims|integration_logs|canvases|lists|file_\w+|huddle_\w+)\.json"
)
_TELEGRAM_FOLDERS = "chats|files|photos|stickers|contacts|lists|profile_pictures|video_files|voice_messages|stories"
_MESSAGES_IN = {"slack": "json", "telegram": "json", "whatsapp": "text"}  # the format that their files' names give


def chat_files(files: list[File], settings: Settings) -> tuple[list[tuple[File, str]], list[File]]:
    """The files of messages that their layout shows, with their formats; and the files that belong to no export."""
    found: list[tuple[File, str]] = []
    attached: list[File] = []
    if settings.format in (None, "slack"):
        for root, days in _slack_days(files, settings).items():
            users = _slack_users(days[0], settings)
            found += [(replace(day, users=users), "slack") for day in days]
            others = [file for file in files if file.path.startswith(f"{root}/") and not is_day(file.name)]
            if settings.format or any(_SLACK_LISTS.fullmatch(file.name) for file in others):
                attached += others
    if settings.format in (None, "telegram"):
        for result in (file for file in files if file.name == "result.json" and _is_telegram(file, settings)):
            found.append((result, "telegram"))
            media = re.compile(re.escape(posixpath.dirname(result.path)) + rf"/(?:{_TELEGRAM_FOLDERS})/")
            attached += [file for file in files if media.match(file.path)]
    if settings.format in _MESSAGES_IN:
        others = [file for file in files if format_of(file.name) != _MESSAGES_IN[settings.format]]
        attached += others if len(others) < len(files) else []
    taken = {file.path for file, _ in found} | {file.path for file in attached}
    if names := sorted({file.name for file in attached if not _SLACK_LISTS.fullmatch(file.name)}):
        log.warning(
            "Not read, since they hold none of a chat's messages: %s (%d in all)", listing(names, 5), len(names)
        )
    return found, [file for file in files if file.path not in taken]


def _is_telegram(file: File, settings: Settings) -> bool:
    return format_by_content("json", lambda: file.start(settings.encoding)) == "telegram"


def _slack_days(files: list[File], settings: Settings) -> dict[str, list[File]]:
    """By their export's folder."""
    exports: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if is_day(file.name):
            exports[posixpath.dirname(posixpath.dirname(file.path))].append(file)
    with_channels = {posixpath.dirname(file.path) for file in files if file.name == "channels.json"}

    def is_slack(root: str) -> bool:
        starts = (day.start(settings.encoding) for day in exports[root][:_DAYS_OPENED])
        return bool(settings.format) or root in with_channels or any(map(_SLACK_MESSAGE.search, starts))

    return {root: days for root, days in exports.items() if is_slack(root)}


def _slack_users(day: File, settings: Settings) -> dict[str, str]:
    """Names by id, from the users.json above a channel's folder, even if the input is only that channel."""
    if day.archive:
        member = posixpath.join(posixpath.dirname(posixpath.dirname(day.member)), "users.json")
        file, exists = replace(day, member=member), member in day.archive.sizes()
    else:
        file = File(day.place.parent.parent / "users.json", 0)
        exists = file.place.exists()
    if not exists:
        return {}
    with errors_at(file.path), file.open() as stream:
        users = exported_json(stream, Source(file.path, file.name, "slack"), settings)
        if not isinstance(users, list):
            raise InputError("it is not Slack's list of users")
    return {str(user.get("id")): name for user in users if (name := user_name(user))}
