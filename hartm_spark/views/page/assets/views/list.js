// The list of documents, with its filters, its order, its pages and its download.

import { addressWith, countOption } from "../address.js";
import { collection } from "../collection.js";
import { documentRow } from "../documents.js";
import { counted, crumbs, h, menu, number, percent } from "../elements.js";
import { currentSelection, filterForm, refine } from "../filters.js";
import { DATA, findTopic, lineage } from "../model.js";
import { termsOf } from "../terms.js";

const PAGE_SIZE = 25;

export async function listPage() {
  const selection = currentSelection();
  const topic = findTopic(selection.topic);
  const page = countOption("page", Infinity, 1);
  const offset = (page - 1) * PAGE_SIZE;
  const [description, found] = await Promise.all([
    collection.describe(),
    collection.list({ ...selection, offset, limit: PAGE_SIZE }),
  ]);
  const searched = termsOf(selection.q ?? "");
  const row = (entry) => documentRow(entry, { topic, searched, figure: topic && percent(entry.probability) });
  const download =
    DATA.served &&
    found.total > 0 &&
    h("a.button", { href: collection.downloadAddress(selection), download: "documents.csv" }, "Download CSV");
  return h(
    "article.reading",
    topic && crumbs(lineage(topic)),
    h(
      "h1",
      counted(found.total, selection.status === "unclear" ? "unclear document" : "document"),
      topic && ` in ${topic.id}`,
    ),
    h(
      "p.facts",
      DATA.served
        ? null
        : "This file holds each document's title and first words. hartm serve also filters by tags and columns.",
    ),
    filterForm(selection, description),
    h(
      "section.card.listing",
      { "aria-label": "Documents" },
      h("div.toolbar", orderMenu(selection, description, found.sort), download),
      topic && found.documents.length > 0 && h("p.note.right", "this topic's share of each"),
      found.documents.length
        ? h("ul.rows", found.documents.map(row))
        : h("p.empty", found.total ? "This page is past the end." : "No document matches."),
      pager(page, Math.ceil(found.total / PAGE_SIZE)),
    ),
  );
}

function orderMenu({ topic, q }, { titles }, chosen) {
  const dated = DATA.dates.length > 0;
  const orders = [
    q && ["relevance", "Best match"],
    topic && ["typical", "Most typical"],
    dated && ["newest", "Newest"],
    dated && ["oldest", "Oldest"],
    titles && ["title", "Title"],
    ["id", "Id"],
  ];
  return menu("Sort by", orders.filter(Boolean), chosen, (sort) => refine({ sort }));
}

function pager(page, pages) {
  const step = (to, text) => h("a.link", { href: addressWith({ page: to > 1 && to }) }, text);
  return (
    (pages > 1 || page > 1) &&
    h(
      "nav.steps",
      { "aria-label": "Pages" },
      page > 2 && step(1, "First"),
      page > 1 && page <= pages && step(page - 1, "← Previous"),
      h("span", `Page ${number(page)} of ${number(pages)}`),
      page < pages && step(page + 1, "Next →"),
      pages > 0 && page !== pages && page !== pages - 1 && step(pages, "Last"),
    )
  );
}
