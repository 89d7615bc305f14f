// The form that chooses documents, for any view. The choice is kept in the address.

import { addressWith, currentAddress, go } from "./address.js";
import { collection } from "./collection.js";
import { NARROW, h, menu, number, topicText } from "./elements.js";
import { DATA, findTopic } from "./model.js";
import { meantValues, spellingsAmong, splitFilter } from "./selection.js";

const MOST_FIELDS_ON_A_PHONE = 3; // More would push the documents off its screen.
const NO_FILTERS = { q: null, from: null, to: null, status: null, filter: null, sort: null, page: null };
let areFieldsOpen = false;

export const refine = (changes) => go(addressWith({ ...changes, page: null }), { stay: true });

/** The options of the address, under the names that the API gives them. */
export function currentSelection() {
  const { options } = currentAddress();
  const [topic, q, from, to, status, sort] = ["topic", "q", "from", "to", "status", "sort"].map((name) =>
    options.get(name),
  );
  return {
    topic: findTopic(topic)?.id ?? topic,
    q,
    from,
    to,
    status,
    sort,
    filter: options.getAll("filter").filter(Boolean),
  };
}

/** A topic's list leaves out the unclear documents, unless they are asked for. */
function statuses({ topic, status }) {
  const all = [
    ["", topic ? "In the topic" : "Any"],
    (!topic || status === "ok") && ["ok", "In a topic"],
    ["unclear", "Unclear"],
    status === "empty" && ["empty", "Empty"],
    status === "no_known_words" && ["no_known_words", "No known words"],
  ];
  return all.filter(Boolean);
}

/** The selection with all that is typed in its form, whether that has been applied or not. */
export function typedSelection(form, selection) {
  const boxes = [...form.querySelectorAll("[data-field]")].filter(({ value }) => value.trim());
  const added = boxes.map(({ dataset, value }) => `${dataset.field}:${value.trim()}`);
  const typed = Object.fromEntries(new FormData(form));
  const sort = (selection.sort !== "relevance" || typed.q) && selection.sort;
  return { ...selection, ...typed, sort, filter: [...new Set([...selection.filter, ...added])] };
}

/** `description` is what `collection.describe()` gives. */
export function filterForm(selection, { fields }) {
  const typed = () => typedSelection(form, selection);
  const input = (label, name, type) =>
    h(
      `label.field.${name}`,
      h("span", label),
      h("input", { type, name, value: selection[name], "data-control": name }),
    );
  const fieldOf = (filter) => splitFilter(fields, filter)?.field;
  const control = (field, at) => {
    const own = selection.filter.filter((filter) => fieldOf(filter) === field);
    const others = () => typed().filter.filter((filter) => !own.includes(filter));
    const values = own.map((filter) => splitFilter(fields, filter).value);
    return fieldControl(field, at, values, (chosen) => refine({ ...typed(), filter: [...others(), chosen] }));
  };
  const topics = DATA.topics.filter((topic) => !topic.background).map((topic) => [topic.id, topicText(topic)]);
  const submit = (event) => {
    event.preventDefault();
    refine(typed());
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
      foldedOnPhones(fields.map(control)),
      h("button.button.primary", { type: "submit", "data-control": "apply" }, "Apply"),
    ),
    activeFilters(selection),
  );
  return form;
}

/** It stays open from one address to the next, since choosing a value leads to another. */
function foldedOnPhones(controls) {
  if (!NARROW.matches || controls.length <= MOST_FIELDS_ON_A_PHONE) return controls;
  const attributes = { open: areFieldsOpen ? "" : null, ontoggle: ({ target }) => (areFieldsOpen = target.open) };
  return h("details", attributes, h("summary", `${controls.length} more filters`), h("div.fields", controls));
}

/** A menu of a column's or a tag's values. Where there are too many, a text box that suggests them. */
function fieldControl({ name, distinct, values }, at, filtered, choose) {
  if (distinct <= values.length) {
    const options = values.map(({ value, documents }) => [`${name}:${value}`, `${value} (${number(documents)})`]);
    const all = values.map(({ value }) => value);
    const meant = filtered.flatMap((wanted) => meantValues(spellingsAmong(all, wanted), wanted));
    // Where the filters mean several values or none, the menu must show neither one of them nor "Any".
    const isOther = filtered.length > 0 && meant.length !== 1;
    const other = isOther ? [[`${name}:${filtered[0]}`, filtered.join(", ")]] : [];
    const chosen = isOther ? other[0][0] : meant.length ? `${name}:${meant[0]}` : "";
    return menu(
      name,
      [["", "Any"], ...other, ...options.filter(([filter]) => !isOther || filter !== chosen)],
      chosen,
      choose,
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
