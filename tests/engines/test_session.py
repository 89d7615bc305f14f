import logging

import pytest


@pytest.mark.parametrize(("error", "shown"), [(EOFError, False), (ConnectionResetError, False), (ValueError, True)])
def test_a_dying_jvm_leaves_no_traceback_of_the_accumulators(spark, capsys, error, shown):
    try:
        raise error
    except error:
        spark.sparkContext._accumulatorServer.handle_error(None, "the JVM")
    assert ("Traceback" in capsys.readouterr().err) == shown


@pytest.mark.parametrize("logger", [None, "py4j.java_gateway", "py4j.clientserver"])
def test_py4j_logs_no_broken_call(spark, logger):
    assert not logging.getLogger(logger).filter(logging.makeLogRecord({"module": "clientserver"}))
    assert logging.getLogger(logger).filter(logging.makeLogRecord({"module": "a_program"}))
