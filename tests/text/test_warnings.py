"""Warnings about the text reach a caller in Python."""

import logging

import pytest

import hartm_spark


@pytest.mark.parametrize("handlers", [[], [logging.NullHandler()]])
def test_warnings_are_printed_unless_the_caller_handles_the_log(handlers, monkeypatch, capsys):
    package = logging.getLogger("hartm_spark")
    monkeypatch.setattr(package, "handlers", list(handlers))
    monkeypatch.setattr(package, "propagate", False)  # away from pytest's own handlers
    hartm_spark.fit(["我们喜欢自然语言处理", "oak"], 1, segmenter="th")
    assert capsys.readouterr().err.count("segmenter='zh'") == (0 if handlers else 1)
