// The frame around the views: moving between them, coming back to them as they were left, the search box and the keys.

import {
  addressOf,
  addressWith,
  currentThresholds,
  go,
  memory,
  persist,
  recall,
  searchAddress,
  topicAddress,
} from "./address.js";
import { clearCharts } from "./charts.js";
import { Refusal, Waiting } from "./collection.js";
import { NARROW, h, messagePage } from "./elements.js";
import { DATA, cutEdges } from "./model.js";
import { outline, reveal, showThresholds, unfolded } from "./outline.js";
import { holdPlace } from "./place.js";
import { watchIndex } from "./progress.js";
import { TABS, route } from "./routes.js";
import { COLLECTION_TITLE } from "./views/overview.js";
import { labelText } from "./views/paste.js";

const PARAGRAPH = 12; // A pasted query of more words is a text to label.
const TYPING_PAUSE = 150; // milliseconds
const mainArea = document.getElementById("page");
const searchBox = document.getElementById("search");
const tabLinks = TABS.map(({ name }) => h("a", name));
let renders = 0;
let typingTimer;
let treePlace; // The path at which the keyboard left the tree. A shared topic stands at several.

const focusable = () => [...mainArea.querySelectorAll("a, button, input, select, textarea, summary")];

/** Note how the view on the screen stands, for when the reader comes back to it. */
function noteView() {
  if (mainArea.ariaBusy === "true") return;
  Object.assign(memory(), {
    scroll: scrollY,
    focus: focusable().indexOf(document.activeElement),
    unfolded: [...unfolded],
    outlineScroll: outline.scrollTop,
  });
}

async function drawn(view) {
  try {
    return await view.draw();
  } catch (error) {
    if (!(error instanceof Refusal)) reportError(error);
    return messagePage(error instanceof Waiting ? "This needs the index" : "This cannot be shown", error.message);
  }
}

/** `arrival` is "new", "back", "stay" for a view that has only changed an option, or "refill" for one that has more. */
async function render(arrival) {
  const turn = ++renders;
  const thresholds = currentThresholds();
  cutEdges(thresholds);
  showThresholds(thresholds);
  const view = route();
  mainArea.ariaBusy = "true";
  const article = await drawn(view);
  if (turn !== renders) return; // The reader has moved on while the server was answering.
  const hadFocus = mainArea.contains(document.activeElement) && document.activeElement.dataset;
  const restorePlace = arrival === "refill" && holdPlace(mainArea);
  clearCharts(mainArea);
  mainArea.replaceChildren(article);
  mainArea.ariaBusy = "false";
  showFrame(view, article.querySelector("h1").textContent);
  if (restorePlace) restorePlace();
  else if (arrival === "back") restoreView(view);
  else reveal(view.topic, arrival === "new");
  if (arrival === "new") startAtTop();
  if (arrival === "stay" && hadFocus) {
    const control = focusable().find(({ dataset }) => dataset.control && dataset.control === hadFocus.control);
    (control ?? mainArea).focus({ preventScroll: true });
  }
}

function showFrame(view, heading) {
  document.title = [...new Set([heading, COLLECTION_TITLE])].join(" · ");
  document.getElementById("announcement").textContent = heading;
  TABS.forEach(({ place }, at) => {
    tabLinks[at].href = addressOf(place);
    tabLinks[at].ariaCurrent = place === view.tab ? "page" : null;
  });
  const typing = document.activeElement === searchBox && typingTimer;
  if (!typing && searchBox.value.trim() !== view.query) searchBox.value = view.query ?? "";
}

function startAtTop() {
  const inOutline = outline.contains(document.activeElement) && !NARROW.matches;
  if (!inOutline && document.activeElement !== searchBox) mainArea.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function restoreView(view) {
  const left = memory();
  if (left.unfolded) unfolded.clear();
  for (const id of left.unfolded ?? []) unfolded.add(id);
  reveal(view.topic, !left.unfolded);
  outline.scrollTop = left.outlineScroll ?? outline.scrollTop;
  if (left.focus >= 0 || !outline.contains(document.activeElement))
    (focusable()[left.focus] ?? mainArea).focus({ preventScroll: true });
  scrollTo(0, left.scroll ?? 0);
}

function navigate({ address, replace, stay, remember }) {
  noteView();
  if (replace) {
    history.replaceState(history.state, "", address);
  } else {
    persist();
    history.pushState(null, "", address);
    recall();
  }
  Object.assign(memory(), remember);
  return render(stay ? "stay" : "new");
}

addEventListener("go", (event) => navigate(event.detail));

addEventListener("click", async (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const isEnterInTree = outline.contains(link) && event.detail === 0; // A pointer's click has a count.
  await navigate({ address: link.getAttribute("href") });
  if (isEnterInTree) {
    treePlace = link.dataset.path;
    mainArea.focus({ preventScroll: true });
  }
});

addEventListener("popstate", () => {
  noteView();
  render(recall() ? "back" : "new");
});

addEventListener("beforeunload", () => {
  noteView();
  persist();
});

const isMapSearch = () => route().tab === "map" && route().query !== undefined;

/** Typing adds one entry to the history, not one for each letter. */
function showSearch() {
  clearTimeout(typingTimer);
  typingTimer = null;
  const query = searchBox.value.trim();
  if (isMapSearch()) return navigate({ address: addressWith({ q: query }), replace: true, stay: true });
  return navigate({ address: query ? searchAddress(query) : addressOf(""), replace: route().query !== undefined });
}

searchBox.addEventListener("input", (event) => {
  clearTimeout(typingTimer);
  typingTimer = null;
  const isParagraph = event.inputType === "insertFromPaste" && searchBox.value.trim().split(/\s+/).length > PARAGRAPH;
  if (DATA.served && isParagraph) labelText(searchBox.value);
  else typingTimer = setTimeout(showSearch, TYPING_PAUSE);
});

searchBox.addEventListener("keydown", async (event) => {
  if (event.key === "Escape") mainArea.focus({ preventScroll: true });
  if (event.isComposing || !searchBox.value.trim() || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  await showSearch();
  (mainArea.querySelector(".results .rows a, .matches .rows a, .guesses a, .screen") ?? mainArea).focus();
});

function goToTree() {
  const left = [...outline.querySelectorAll("[aria-current]")].find(({ dataset }) => dataset.path === treePlace);
  (left ?? outline.querySelector("[tabindex='0']")).focus();
}

addEventListener("keydown", (event) => {
  if (
    event.target.matches("input:not([type=range]), select, textarea") ||
    event.altKey ||
    event.ctrlKey ||
    event.metaKey
  )
    return;
  const action = {
    "/": () => {
      searchBox.focus();
      searchBox.select();
    },
    t: goToTree,
    u: () => go(route().up ? topicAddress(route().up) : addressOf("")),
  }[event.key];
  if (action) event.preventDefault();
  action?.();
});

history.scrollRestoration = "manual";
document.getElementById("collection").textContent = DATA.title ?? "";
document.getElementById("tabs").append(...tabLinks);
render(recall() ? "back" : "new").then(() => watchIndex(() => render("refill")));
