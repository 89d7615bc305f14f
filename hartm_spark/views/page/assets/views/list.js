// The list of documents, with its filters, its order, its pages and its download.

import { addressWith, countOption } from "../address.js";
import { collection } from "../collection.js";
import { documentRow } from "../documents.js";
import { counted, crumbs, h, menu, number, percent } from "../elements.js";
import { currentSelection, filterForm, refine, typedSelection } from "../filters.js";
import { mapLink } from "../map/link.js";
import { DATA, findTopic, lineage } from "../model.js";
import { filterOffers, formsFound, searchedParts, termNotes, wholeTextsNote } from "../searched.js";
import { selectionFault } from "../selection.js";
import { termsWithWords, wantedTerms } from "../terms.js";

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
  const searched = wantedTerms(termsWithWords(selection.q ?? ""));
  const row = (entry) => documentRow(entry, { topic, searched, figure: topic && percent(entry.probability) });
  const form = filterForm(selection, description);
  const typed = () => typedSelection(form, selection);
  return h(
    "article.reading",
    topic && crumbs(lineage(topic)),
    h(
      "h1",
      counted(found.total, selection.status === "unclear" ? "unclear document" : "document"),
      topic && ` in ${topic.id}`,
    ),
    h("p.facts", selection.q && `Searched ${searchedParts(description)}`),
    selection.q && [
      termNotes(
        selection.q,
        (term) => formsFound(found, term),
        (q) => addressWith({ q, page: null }),
      ),
      filterOffers(selection.q, description, (changes) => addressWith({ ...changes, page: null }), selection.filter),
      wholeTextsNote(description),
    ],
    spellingsNote(selection, found.other_spellings),
    form,
    h(
      "section.card.listing",
      { "aria-label": "Documents" },
      h(
        "div.toolbar",
        orderMenu(selection, description, found.sort, typed),
        mapLink(selection, "Show on the map"),
        DATA.served && downloadLink(form, typed),
      ),
      topic && found.documents.length > 0 && h("p.note.right", "this topic's share of each"),
      found.documents.length
        ? h("ul.rows", found.documents.map(row))
        : h("p.empty", found.total ? "This page is past the end." : "No document matches."),
      pager(page, Math.ceil(found.total / PAGE_SIZE)),
    ),
  );
}

/** It takes what is typed in the form, and applies that, so that the list is the one that was downloaded. */
function downloadLink(form, typed) {
  const link = h("a.button", { download: "documents.csv", "data-control": "download" }, "Download CSV");
  const follow = () => (link.href = collection.downloadAddress(typed()));
  const listed = follow();
  form.addEventListener("input", follow);
  link.addEventListener("click", (event) => {
    const isChanged = follow() !== listed;
    if (!form.reportValidity() || selectionFault(typed())) event.preventDefault();
    if (isChanged) form.requestSubmit();
  });
  return link;
}

/** A value that the documents spell just so means only those, as it does in a comparison. */
function spellingsNote({ filter }, others) {
  const names = others.map((other) => other.replace(":", ": ")).join(", ");
  const add = h("a.link", { href: addressWith({ filter: [...filter, ...others], page: null }) }, "Include those");
  return others.length > 0 && h("p.searched", "Other documents have it as ", h("bdi", names), ". ", add);
}

function orderMenu({ topic, q }, { titles }, chosen, typed) {
  const dated = DATA.dates.length > 0;
  const orders = [
    q && ["relevance", "Best match"],
    topic && ["typical", "Most typical"],
    dated && ["newest", "Newest"],
    dated && ["oldest", "Oldest"],
    titles && ["title", "Title"],
    ["id", "Id"],
  ];
  return menu("Sort by", orders.filter(Boolean), chosen, (sort) => refine({ ...typed(), sort }));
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
