// The way to the map from other views.

import { addressOf } from "../address.js";
import { h } from "../elements.js";

/** The map of a selection. That of one topic opens at its region. */
export const mapLink = (selection, text) =>
  h("a.link", { href: addressOf("map", { ...selection, sort: null, show: selection.topic }) }, text);
