// The form that chooses documents, for any view. The choice is kept in the address.

import { addressWith, currentAddress, go } from "./address.js";
import { collection } from "./collection.js";
import { h, menu, number, topicText } from "./elements.js";
import { DATA, findTopic } from "./model.js";

const NO_FILTERS = { q: null, from: null, to: null, status: null, filter: null, sort: null, page: null };

export const refine = (changes) => go(addressWith({ ...changes, page: null }), { stay: true });

/** The options of the address, under the names that the API gives them. */
export function currentSelection() {
  const { options } = currentAddress();
  const [topic, q, from, to, status, sort] = ["topic", "q", "from", "to", "status", "sort"].map((name) =>
    options.get(name),
  );
  return { topic: findTopic(topic)?.id ?? topic, q, from, to, status, sort, filter: options.getAll("filter") };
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

/** `description` is what `collection.describe()` gives. */
export function filterForm(selection, { fields }) {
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

function activeFilters({ q, from, to, status, filter }) {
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
    h("p.chips", filter.map(chip), h("a.link", { href: addressWith(NO_FILTERS) }, "Clear the filters"))
  );
}
