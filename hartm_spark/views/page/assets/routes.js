// Which view each address shows. docs/browsing.md lists the addresses.

import { currentAddress, decoded } from "./address.js";
import { collection, needIndex } from "./collection.js";
import { h, messagePage } from "./elements.js";
import { DATA, findTopic } from "./model.js";
import { changesPage, evidencePage } from "./views/changes.js";
import { comparePage } from "./views/compare.js";
import { documentPage, typicalPage } from "./views/document.js";
import { editsPage, editsTabName } from "./views/edits.js";
import { listPage } from "./views/list.js";
import { mapPage } from "./views/map.js";
import { overviewPage } from "./views/overview.js";
import { pastePage } from "./views/paste.js";
import { qualityPage } from "./views/quality.js";
import { searchPage } from "./views/search.js";
import { topicPage } from "./views/topic.js";

const HAS_TABLE = DATA.served || DATA.labelled !== null;

export const TABS = [
  { place: "", name: "Topics", draw: overviewPage },
  HAS_TABLE && { place: "map", name: "Map", draw: mapPage },
  HAS_TABLE && { place: "documents", name: "Documents", draw: collection ? listPage : tooManyPage },
  HAS_TABLE && { place: "compare", name: "Compare", draw: comparePage },
  DATA.updates.length > 0 && { place: "changes", name: "Changes", draw: changesPage },
  DATA.served && { place: "paste", name: "Paste", draw: pastePage },
  { place: "quality", name: "Quality", draw: qualityPage },
  { place: "edits", name: editsTabName(), draw: editsPage },
].filter(Boolean);

function tooManyPage() {
  return messagePage(
    "Too many documents for one file",
    "This report holds only each topic's typical documents. Run ",
    h("code", "hartm serve MODEL"),
    " to list, search and read them all.",
  );
}

/** `draw` makes the view, `tab` and `topic` are marked as current, `up` is where "u" leads, and `query` is in the search box. */
export function route() {
  const { place, options } = currentAddress();
  if (place.startsWith("search=")) {
    const query = decoded(place.slice("search=".length).replaceAll("+", " "));
    return { query, draw: () => searchPage(query) };
  }
  const tab = TABS.find((one) => one.place === place);
  if (tab && place === "map" && collection) return { tab: place, query: options.get("q") ?? "", draw: tab.draw };
  const listed = place === "documents" ? findTopic(options.get("topic")) : undefined;
  if (tab) return { tab: place, topic: listed, up: listed, draw: tab.draw };
  if (place === "document" && collection) return { tab: "documents", draw: documentPage };
  if (place === "evidence") return { tab: "changes", draw: evidencePage };
  const [id, rank] = place.split("/");
  const topic = findTopic(decoded(id));
  if (!topic)
    return { draw: () => messagePage("Not in this report", "There is nothing at ", h("bdi.id", decoded(place)), ".") };
  if (DATA.waiting && rank) return { tab: "", topic, up: topic, draw: () => needIndex("Typical documents") };
  if (topic.documents[rank - 1]) return { tab: "", topic, up: topic, draw: () => typicalPage(topic, Number(rank)) };
  return { tab: "", topic, up: topic.mainParent, draw: () => topicPage(topic) };
}
