// The list of documents, with its filters, its order, its pages and its download.

import { addressOf, addressWith, countOption, currentAddress, go } from "../address.js";
import { collection } from "../collection.js";
import { documentRow } from "../documents.js";
import { counted, crumbs, h, menu, number, percent, topicText } from "../elements.js";
import { DATA, findTopic, lineage } from "../model.js";
import { termsOf } from "../terms.js";

const PAGE_SIZE = 25;

const refine = (changes) => go(addressWith({ ...changes, page: null }), { stay: true });

/** The options of the address, under the names that the API gives them. */
function currentSelection() {
  const { options } = currentAddress();
  const [topic, q, from, to, status, sort] = ["topic", "q", "from", "to", "status", "sort"].map((name) =>
    options.get(name),
  );
  return { topic: findTopic(topic)?.id ?? topic, q, from, to, status, sort, filter: options.getAll("filter") };
}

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

/** A topic's list leaves out the unclear documents, unless they are asked for. */
function statuses({ topic, status }) {
  const all = [
    ["", topic ? "In the topic" : "Any"],
    (!topic || status === "ok") && ["ok", "In a topic"],
    ["unclear", "Unclear"],
  ];
  return all.filter(Boolean);
}

function filterForm(selection, { fields }) {
  const typed = () => Object.fromEntries(new FormData(form));
  const input = (label, name, type) =>
    h(
      `label.field.${name}`,
      h("span", label),
      h("input", { type, name, value: selection[name], "data-control": name }),
    );
  const setFilters = (filter) => refine({ ...typed(), filter });
  const topics = DATA.topics.filter((topic) => !topic.background).map((topic) => [topic.id, topicText(topic)]);
  const submit = (event) => {
    event.preventDefault();
    const added = [...form.querySelectorAll("[data-field]")]
      .filter(({ value }) => value)
      .map(({ dataset, value }) => `${dataset.field}:${value}`);
    refine({
      ...typed(),
      filter: [...new Set([...selection.filter, ...added])],
      sort: selection.sort !== "relevance" && selection.sort,
    });
  };
  const form = h(
    "form.card.filters",
    { "aria-label": "Filters", onsubmit: submit },
    h(
      "div.fields",
      input("Words", "q", "search"),
      menu("Topic", [["", "Any"], ...topics], selection.topic ?? "", (topic) =>
        refine({ ...typed(), topic, sort: null }),
      ),
      DATA.unclear > 0 &&
        menu("Status", statuses(selection), selection.status ?? "", (status) => refine({ ...typed(), status })),
      DATA.dates.length > 0 && [input("From", "from", "date"), input("To", "to", "date")],
      fields.map((field, at) => fieldControl(field, at, selection.filter, setFilters)),
      h("button.button.primary", { type: "submit", "data-control": "apply" }, "Apply"),
    ),
    activeFilters(selection),
  );
  return form;
}

/** A menu of a column's or a tag's values. Where there are too many, a text box that suggests them. */
function fieldControl({ name, distinct, values }, at, filters, setFilters) {
  if (distinct <= values.length) {
    const options = values.map(({ value, documents }) => [`${name}:${value}`, `${value} (${number(documents)})`]);
    const isOwn = (filter) => filter.startsWith(`${name}:`);
    const others = filters.filter((filter) => !isOwn(filter));
    return menu(name, [["", "Any"], ...options], filters.find(isOwn) ?? "", (chosen) =>
      setFilters([...others, chosen]),
    );
  }
  const suggestions = h(
    "datalist",
    { id: `values-${at}` },
    values.map(({ value }) => h("option", { value })),
  );
  const suggest = async () => {
    const asked = box.value;
    const found = await collection.values(name, asked).catch(() => ({ values: [] }));
    if (box.value === asked) suggestions.replaceChildren(...found.values.map(({ value }) => h("option", { value })));
  };
  const box = h("input", {
    type: "text",
    list: suggestions.id,
    autocomplete: "off",
    "data-field": name,
    "data-control": name,
    oninput: suggest,
  });
  return h("label.field", h("span", name), box, suggestions);
}

function activeFilters({ topic, q, from, to, status, filter }) {
  const chip = (one) =>
    h(
      "a.chip",
      { href: addressWith({ filter: filter.filter((other) => other !== one), page: null }) },
      h("span.unseen", "Remove the filter "),
      h("bdi", one.replace(":", ": ")),
      h("span", { "aria-hidden": true }, " ×"),
    );
  return (
    Boolean(q || from || to || status || filter.length) &&
    h("p.chips", filter.map(chip), h("a.link", { href: addressOf("documents", { topic }) }, "Clear the filters"))
  );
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
