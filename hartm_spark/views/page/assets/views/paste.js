// The topics and neighbours of a text that the reader pastes. The text stays out of the address.

import { addressOf, go, memory } from "../address.js";
import { collection } from "../collection.js";
import { colouredText, mixtureCards, similarCard, unclearNote } from "../documents.js";
import { card, h } from "../elements.js";
import { waitingNote } from "../progress.js";

export const labelText = (text, how) => go(addressOf("paste"), { ...how, remember: { text } });

export async function pastePage() {
  const { text = "" } = memory();
  const box = h("textarea", { rows: 5, required: "", dir: "auto", "data-control": "text" }, text);
  const submit = (event) => {
    event.preventDefault();
    labelText(box.value, { stay: true });
  };
  const form = h(
    "form.card.pasting",
    { onsubmit: submit },
    h("label.field", h("span", "Text"), box),
    h("button.button.primary", { type: "submit", "data-control": "label" }, "Find its topics"),
  );
  const waiting = waitingNote("Similar documents");
  const found = text.trim() ? await collection.label(text) : null;
  const known = found?.path.length > 0;
  return h(
    "article",
    h("h1", "Find the topics of a text"),
    h("p.facts", "Paste a paragraph to see its topics and the documents most like it. The server does not store it."),
    h(
      "div.split",
      h(
        "div.wide",
        form,
        known && unclearNote(found),
        known && [
          card("opening", "Its words", "coloured by topic", colouredText(found)),
          waiting || similarCard(found),
        ],
        found && !known && h("p.warning", { role: "alert" }, "The model knows none of these words."),
      ),
      h("div.slim", known && mixtureCards(found)),
    ),
  );
}
