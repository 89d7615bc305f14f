"""A topic that is newer than some documents' labels."""

from dataclasses import replace

import pyarrow as pa

from hartm_spark.analysis.comparison import periods
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.model.record import Birth
from hartm_spark.views.report import report
from tests.views import handmade
from tests.views.browser.reader import library_rows


def test_a_new_topic_has_a_gap_that_is_explained(read, tmp_path, monkeypatch):
    monkeypatch.setattr(periods, "choose_unit", lambda *_: "year")
    model = handmade.hierarchy()
    births = {"L2T5": Birth(since=1, origins={"L2T4": 1})}
    model = replace(model, record=model.record.changed(earlier_versions=["first"], births=births))
    rows = handmade.labelled(model, library_rows())
    versions = ["first" if day and day.year < 2003 else model.version for day in rows["date"].to_pylist()]
    rows = rows.drop_columns("labelled_by").append_column("labelled_by", pa.array(versions))
    (tmp_path / "report.html").write_bytes(report(model, MemoryTable(rows)))

    reader = read((tmp_path / "report.html").as_uri(), "compare?topic=L2T5").charts()
    traces, (start, _) = reader.page.locator(".trend").evaluate("(chart) => [chart.data, chart.layout.xaxis.range]")
    assert {day[:4] for trace in traces for day in trace["x"]} == {"2004", "2005", "2006"}
    assert start < "2001-01-02"
    (gap,) = reader.page.locator(".trend").evaluate("(chart) => chart.layout.shapes")
    assert (gap["x0"][:4], gap["x1"][:4]) == ("2000", "2003")
    assert reader.texts(".time tbody th") == ["2004", "2005", "2006"]
    assert "To fill the gaps, give the old inputs to hartm update again." in reader.texts(".history")[0]
    assert "split off as L2T5" in reader.go("compare?topic=L2T4").texts(".history")[0]
    assert reader.go("compare?topic=L2T1").texts(".history") == []
    assert "To fill the gaps" in reader.go("compare?by=tags&topic=L2T5").texts(".history")[0]
