// A served page opens before the server's index is built. This says how far that is, and fetches the rest once it is.

import { counted, h, number } from "./elements.js";
import { DATA, TOPICS } from "./model.js";

const POLLING_PAUSE = 500; // milliseconds
const FROM_THE_TABLE = ["waiting", "documents", "labelled", "unclear", "dates", "updates", "comparisons", "weakTopics"];
const progressBar = document.getElementById("progress");
let indexHasFailed = false;

/** `what` is plural, as in "Similar documents". */
export const waitingText = (what) =>
  indexHasFailed
    ? `${what} cannot be shown, since the index could not be built.`
    : `${what} will appear here when the index is ready.`;

/** Stands in for a part of a view. It is nothing once the index is ready. */
export const waitingNote = (what) => DATA.waiting && h("p.waiting", waitingText(what));

const fetched = (route) =>
  fetch(`api/${route}`)
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);

function progressText({ done, total }) {
  if (total === null) return "Building the index: counting the documents";
  if (done === total) return `Finishing the index of ${counted(total, "document")}`;
  return `Building the index: ${number(done)} of ${counted(total, "document")}`;
}

function showProgress(progress) {
  const trouble = progress ? progress.error : "The server does not answer. Is hartm serve still running?";
  const text = trouble ?? progressText(progress);
  if (text === progressBar.textContent) return; // It stays selectable, and an alert is read out once.
  const isCounting = !trouble && progress.done < progress.total;
  progressBar.replaceChildren(
    trouble
      ? h("p.warning", { role: "alert" }, text)
      : h("label", h("progress", isCounting ? { value: progress.done, max: progress.total } : {}), h("span", text)),
  );
}

function fillIn(whole) {
  for (const name of FROM_THE_TABLE) DATA[name] = whole[name];
  for (const { id, count, documents } of whole.topics) Object.assign(TOPICS.get(id), { count, documents });
  progressBar.replaceChildren();
}

/** `redraw` is called when the index is ready, and when it has failed. A root's next version may follow a failure. */
export async function watchIndex(redraw) {
  while (DATA.waiting) {
    const progress = await fetched("progress");
    const whole = progress?.state === "ready" && (await fetched("page"));
    if (whole && whole.version !== DATA.version) return location.reload(); // Another version has other topics.
    if (whole && !whole.waiting) {
      fillIn(whole);
      await redraw();
      document.getElementById("announcement").textContent = "The index is ready";
      return;
    }
    showProgress(progress);
    if (progress && indexHasFailed !== (progress.state === "failed")) {
      indexHasFailed = !indexHasFailed;
      await redraw();
    }
    await new Promise((resolve) => setTimeout(resolve, POLLING_PAUSE));
  }
}
