"""What the browser tests share: a collection, and a reader who waits until each view is drawn."""

from hartm_spark.engines.tables import LocalTable
from hartm_spark.views.report import report
from hartm_spark.workflows.models import open_model
from tests.views import handmade

WIDE = {"width": 1400, "height": 700}
PHONE = {"width": 320, "height": 640}
# Documents of each leaf, by year. 2003 has none, and 2005 only three.
YEARS = {2001: (16, 16, 4, 2, 2), 2002: (14, 14, 4, 4, 4), 2004: (2, 2, 4, 16, 16), 2005: (0, 0, 3, 0, 0)}
YEARS |= {2006: (1, 1, 4, 17, 17)}


def library_rows():
    rows = [
        {"id": f"{words[0]}-{year}-{n}", "title": f"On {words[0]} {year} {n}", "tags": [tag], "date": str(year)}
        | {"text": f"{' '.join(words * (1 + n % 3))} in {year}, part {n}", "shelf": f"<s>{leaf // 3}</s>"}
        for year, counts in YEARS.items()
        for leaf, (words, tag) in enumerate(handmade.LEAVES.values())
        for n in range(counts[leaf])
    ]
    return rows + handmade.rows()[-3:]


def write_report(folder, model=None, title=None):
    parts = sorted(map(str, folder.glob("documents/*.parquet")))
    page = report(model or open_model(str(folder)).model, LocalTable(parts) if parts else None, title)
    (folder / "report.html").write_bytes(page)
    return (folder / "report.html").as_uri()


class Reader:
    def __init__(self, page):
        self.page = page
        self.url = ""
        self.faults = []
        page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("request", lambda sent: sent.url.startswith((self.url, "data:")) or self.faults.append(sent.url))

    def start(self, url, address=""):
        self.url = url
        return self.go(address)

    def go(self, address):
        self.page.goto(f"{self.url}#{address}")
        return self.settle()

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]:not(:has(:is(.tiles, .screen):not([data-drawn])))")
        return self

    def charts(self):
        self.page.wait_for_selector("main:not(:has(.chart:not([data-drawn])))")
        return self

    def click(self, role, name):
        self.page.get_by_role(role, name=name).first.click()
        return self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    @property
    def heading(self):
        return self.page.locator("h1").text_content()

    @property
    def address(self):
        return self.page.evaluate("location.hash.slice(1)")

    def focused(self):
        return self.page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")
