// Addresses and keys. Every view has an address: #L2T17, #L2T17/3 (its third document), #search=word and #quality.

const page = document.getElementById("page");
const searchBox = document.getElementById("search");

function route() {
  const address = location.hash.slice(1);
  const query = new URLSearchParams(address).get("search");
  if (query !== null) return { title: query, query, draw: () => searchPage(query) };
  if (address === "") return { title: "", draw: overviewPage };
  if (address === "quality") return { title: "Quality", quality: true, draw: qualityPage };
  const [id, place] = address.split("/");
  const topic = TOPICS.get(id.toUpperCase());
  if (!topic) return { title: "", draw: () => missingPage(address) };
  const title = `${topic.id} ${topic.name}`;
  if (topic.documents[place - 1]) return { title, topic, up: topic, draw: () => documentPage(topic, Number(place)) };
  return { title, topic, up: topic.parents[0]?.parent, draw: () => topicPage(topic) };
}

function render() {
  const view = route();
  clearCharts(page);
  page.replaceChildren(view.draw());
  document.title = present([view.title, "Topics"]).join(" · ");
  document.getElementById("overview-tab").classList.toggle("active", !view.quality);
  document.getElementById("quality-tab").classList.toggle("active", Boolean(view.quality));
  if (searchBox.value.trim() !== view.query) searchBox.value = view.query ?? "";
  reveal(view.topic ?? null);
}

/** Render once the events have paused. */
let pending;
function renderSoon() {
  clearTimeout(pending);
  pending = setTimeout(render, 60);
}

function showSearch() {
  const query = searchBox.value.trim();
  const address = query ? `#search=${encodeURIComponent(query.toWellFormed?.() ?? query)}` : "#";
  // Typing adds one entry to the history, not one for each letter.
  history[route().query === undefined ? "pushState" : "replaceState"](null, "", address);
  render();
  scrollTo(0, 0);
}

searchBox.addEventListener("input", showSearch);
searchBox.addEventListener("keydown", (event) => {
  const first = page.querySelector(".results a");
  if (event.isComposing || !first || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") first.click();
  else first.focus();
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target === searchBox) page.focus({ preventScroll: true });
  if (event.target === searchBox || event.altKey || event.ctrlKey || event.metaKey) return;
  const action = {
    "/": () => searchBox.select(),
    t: () => outline.querySelector("[tabindex='0']").focus(),
    u: () => { location.hash = route().up?.id ?? ""; },
  }[event.key];
  if (action) event.preventDefault();
  if (event.key === "/") searchBox.focus();
  action?.();
});

addEventListener("hashchange", () => {
  const inOutline = outline.contains(document.activeElement) && !NARROW.matches;
  render();
  if (!inOutline) page.focus({ preventScroll: true });
  scrollTo(0, 0);
});

// Phones resize the window whenever their address bar slides, so only a new width counts.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) renderSoon();
  drawnWidth = innerWidth;
});

cutEdges();
drawThresholds(renderSoon);
render();
