from pathlib import Path

import pytest

from hartm_spark import InputError
from hartm_spark.cli.app import flags_of
from hartm_spark.cli.options import layers
from hartm_spark.cli.spelling import with_flags
from hartm_spark.errors import Message, Option
from hartm_spark.settings import ModalitySettings, Settings, parse_assignments, parse_settings

ROOT = Path(__file__).parent.parent


def test_set_overrides_flags_which_override_the_file(tmp_path):
    config = tmp_path / "settings.yaml"
    config.write_bytes(b"\xef\xbb\xbfseed: 5\r\npasses: 7\r\nmin_df: 2\r\nlanguage: no\r\nmodalities: {tags: 0.3}\r\n")
    settings = parse_settings(*layers(config, ["passes=9", "modalities.tags.min_df=4"], {"passes": "8", "seed": "6"}))
    assert (settings.seed, settings.passes, settings.min_df, settings.language) == (6, 9, 2, ("no",))
    assert (settings.modalities["tags"].share, settings.modalities["tags"].min_df) == (0.3, 4)


def test_a_level_inherits_what_it_does_not_override():
    overrides = parse_assignments(["decorrelation=0.1", "decorrelation.after=2", "levels.2.passes=3"])
    settings = parse_settings({"levels": "4,8", "passes": 20}, *overrides)
    top, below = map(settings.resolve, settings.levels)
    assert (top.passes, below.passes, below.topics) == (20, 3, 8)
    assert (below.decorrelation.share, below.decorrelation.after) == (0.1, 2)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("pases=3", "unknown setting pases; did you mean passes?"),
        ("passes=0", "setting passes = '0'"),
        ("max_df=2", "setting max_df"),
        ("tolerance=nan", "setting tolerance"),
        ("levels=20,10", "more topics than the one above"),
        ("levels=ten", "levels.1.topics"),
        ("levels=100000", "20000"),
        ("levels.3.passes=2", "levels.3"),
        ("levels=[{topics: 3, seed: 1}]", "applies to the whole run"),
        ("encoding=klingon", "no such text encoding"),
        ("encoding=base64", "no such text encoding"),
        ("device=tpu", "setting device"),
        ("modalities.tags=-1", "modalities.tags.weight"),
        ("stop_words=[a", "not valid YAML"),
        ("passes", "KEY=VALUE"),
        ("seed=", "setting seed has no value"),
        ("text_column=", "setting text_column has no value"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError) as error:
        parse_settings(*parse_assignments([assignment]))
    assert message in str(error.value)


def test_a_bad_setting_names_its_option():
    with pytest.raises(InputError) as error:
        parse_settings({"max_df": 2})
    assert error.value.cure == Message("correct ", Option("max_df"))
    with pytest.raises(InputError) as error:
        parse_settings({"levels": [20, 10]})
    assert with_flags(error.value, flags_of("train")).startswith("setting --levels: each level needs more topics")


@pytest.mark.parametrize("key", ["keep_columns", "stop_words", "input_weights", "levels", "regularizers"])
def test_an_empty_value_clears_a_list(key):
    given = {"regularizers": {"kind": "labels", "share": 1}}.get(key, "3")
    assert getattr(parse_settings({key: given}, *parse_assignments([f"{key}="])), key) == ()


EXAMPLES = sorted(file for file in ROOT.glob("conf/*.yaml") if not file.name.startswith("kubernetes"))


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_the_examples_are_valid(file):
    assert parse_settings(*layers(file, ())).model_fields_set


def test_every_key_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    keys = {*Settings.model_fields, *ModalitySettings.model_fields} - {"tokenizer", "segmenters"}
    assert [key for key in keys if f"`{key}`" not in page] == []
