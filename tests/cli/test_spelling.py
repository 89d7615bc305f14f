"""Each face spells the options that errors and warnings name, and spells only ones that it has."""

import ast
import inspect
import logging
import pickle
import re
from functools import cache
from pathlib import Path

import pytest
from typer.main import get_group

import hartm_spark
from hartm_spark.cli.app import app, flags_of
from hartm_spark.cli.spelling import log_line, with_flags
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.settings import Settings
from tests.workflows.helpers import write_rows

PACKAGE = Path(hartm_spark.__file__).parent
COMMANDS = sorted(get_group(app).commands)
ALL_FLAGS = {flag for command in COMMANDS for flag in flags_of(command) if flag.startswith("--")}
TRAIN = flags_of("train")
# These speak only on the command line, or suggest whole commands in a page.
MAY_HOLD_FLAGS = ("views/slide/layout.py", "cli/", "serve/", "views/comparison.py", "views/page/")
# Python has no call that reaches the messages that name these.
ONLY_IN_COMMANDS = {
    "depth",
    "join",
    "force",
    *("out_table", "query", "remote"),
    "root",
    *("allow_host", "branch", "edits", "file", "host", "index", "json", "master", "objective", "period", "port"),
    *("predict", "replace_last", "set", "table", "to", "topic", "topics", "word"),
}


def modules():
    """Each module's syntax tree, by its path in the package."""
    return {file.relative_to(PACKAGE).as_posix(): ast.parse(file.read_bytes()) for file in PACKAGE.rglob("*.py")}


@cache
def named_options():
    """The names in every `Option("name")` below the command line, whose own Option is typer's."""
    return {
        node.args[0].value
        for name, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Option" and not name.startswith("cli/")
        if isinstance(node.args[0], ast.Constant)
    }


def literals(tree):
    """Its strings, but not its docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings)
    return [node for node in constants if isinstance(node.value, str)]


def test_only_the_faces_and_the_pages_hold_flags():
    found = [
        f"{name}:{literal.lineno} {flag}"
        for name, tree in modules().items()
        if not name.startswith(MAY_HOLD_FLAGS)
        for literal in literals(tree)
        for flag in ALL_FLAGS.intersection(re.findall(r"--[a-z][a-z-]*", literal.value))
    ]
    assert sorted(found) == []


def test_every_flag_of_train_that_is_a_setting_spells_that_setting():
    spelled = {with_flags(Option(name), TRAIN) for name in Settings.model_fields}
    assert TRAIN - spelled == {"inputs", "--out", "--config", "--set", "--master", "--overwrite", "--query", "--remote"}


@pytest.mark.parametrize("command", [command for command in COMMANDS if "--set" in flags_of(command)])
def test_a_command_is_told_to_give_a_setting_in_a_way_that_it_takes(command):
    flags = flags_of(command)
    for name in Settings.model_fields:
        assert with_flags(Option(name, 1), flags).split()[0] in flags
        assert with_flags(Option(name), flags) in {name, *flags}


def test_every_option_that_a_message_names_is_on_the_command_line():
    others = named_options() - Settings.model_fields.keys()
    assert {name for name in others if with_flags(Option(name), ALL_FLAGS) not in ALL_FLAGS} == set()


def test_every_option_that_a_message_names_is_an_argument_in_python():
    methods = (inspect.getmembers(kind, inspect.isfunction) for kind in (hartm_spark.Model, hartm_spark.LSIModel))
    public = [method for members in methods for name, method in members if not name.startswith("_")]
    arguments = {name for call in (hartm_spark.fit, *public) for name in inspect.signature(call).parameters}
    others = named_options() - Settings.model_fields.keys() - ONLY_IN_COMMANDS
    assert {name for name in others if str(Option(name)) not in arguments} == set()


@pytest.mark.parametrize(
    ("option", "command", "typed", "in_python"),
    [
        (Option("max_words", 5), "train", "--max-words 5", "max_words=5"),
        (Option("max_words", 5), "tune", "--set max_words=5", "max_words=5"),
        (Option("language"), "update", "language", "language"),
        (Option("levels", [3, 9]), "train", "--levels 3,9", "levels=[3, 9]"),
        (Option("levels"), "add-level", "--topics", "levels"),
        (Option("quoting", False), "train", "--set quoting=false", "quoting=False"),
        (Option("text_column", "full text"), "train", "--text-column 'full text'", "text_column='full text'"),
        (Option("overwrite", True), "train", "--overwrite", "overwrite=True"),
        (Option("out"), "train", "--out", "path"),
    ],
)
def test_an_option_is_spelled_as_it_is_typed(option, command, typed, in_python):
    assert (with_flags(option, flags_of(command)), str(option)) == (typed, in_python)


def test_an_error_reads_right_in_both_faces_and_after_pickling(hartm, tmp_path):
    model = hartm_spark.fit(["oak elm"], 1)
    model.save(folder := tmp_path / "--out")  # A user's words are never respelled.
    with pytest.raises(InputError) as caught:
        model.save(folder)
    typed = f"{folder} exists; choose another --out, or replace it with --overwrite"
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert type(error) is type(caught.value)
        assert str(error) == f"{folder} exists; choose another path, or replace it with overwrite=True"
        assert with_flags(error, TRAIN) == typed
    assert hartm("train", "unread.jsonl", "--out", folder, code=2).err == f"Error: {typed}\n"


def test_an_error_keeps_its_place_when_it_is_wrapped_and_pickled():
    inner = InputError("a broken row", cure=Option("bad_records", "skip")).at("file:///data/a.csv").at("elsewhere")
    error = pickle.loads(pickle.dumps(InputError(Message("cannot read ", inner))))
    assert str(error) == "cannot read /data/a.csv: a broken row; bad_records='skip'"
    assert with_flags(error, TRAIN) == "cannot read /data/a.csv: a broken row; --set bad_records=skip"


def test_a_warning_reads_right_in_both_faces_and_after_pickling(hartm, caplog, tmp_path):
    hartm_spark.TopicHierarchy(1).fit(["oak elm"]).model_.save(tmp_path / "model")
    advice = "The workbook has no documents; make a table with hartm transform, and add"
    logging.getLogger("hartm_spark.workflows").addHandler(caplog.handler)
    try:
        printed = hartm("export", tmp_path / "model", "--out", tmp_path / "topics.xlsx").err
    finally:
        logging.getLogger("hartm_spark.workflows").removeHandler(caplog.handler)
    assert f"Warning: {advice} --table\n" in printed
    logged = next(record for record in caplog.records if record.msg.startswith(advice))
    for record in (logged, pickle.loads(pickle.dumps(logged))):
        assert (record.getMessage(), log_line(record, TRAIN)) == (f"{advice} table", f"{advice} --table")


def test_a_command_without_the_flag_advises_set(hartm, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": "oak"}])
    convert = ("convert", source, "--to", "vw", "--out", tmp_path / "out", "--set", "language=xx")
    assert "Error: --set language=xx: no stop words" in hartm(*convert, code=2).err
    assert "Error: --language xx: no stop words" in hartm("train", source, *convert[4:], code=2).err
