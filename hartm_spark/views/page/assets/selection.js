// What a list of documents may be asked for. Both pages check that here, so that they refuse alike.

import { DATA } from "./model.js";
import { caseless, termsWithWords } from "./terms.js";

const LIST_ORDERS = ["typical", "relevance", "newest", "oldest", "title", "id"];
const MOST_FILTERS = 50;

/** One of the sentences of views/listing.py, about what was asked for. */
export const refusalAbout = (sentence, asked) => sentence.replace("{}", () => asked);

function isCalendarDay(text) {
  const day = new Date(`${text}T00:00Z`);
  return /^(?!0000)\d{4}-\d\d-\d\d$/.test(text) && day.toJSON()?.startsWith(text);
}

export const listedTopic = (id) => DATA.topics.find((topic) => topic.id.toLowerCase() === id.toLowerCase());

function topicFault(id) {
  const { topic: unknown, topics } = DATA.listing.refusals;
  const [, reason] = topics.find(([other]) => other.toLowerCase() === id.toLowerCase()) ?? [];
  return (reason || !listedTopic(id)) && refusalAbout(reason ?? unknown, id);
}

/** What is wrong with a selection, if anything. Only a collection knows whether its filters name fields. */
export function selectionFault({ topic, q, from, to, status, sort, filter = [] }) {
  const { statuses, refusals } = DATA.listing;
  const dayFault = (name, day) => day && !isCalendarDay(day) && `${name}: '${day}' is not a date such as 2024-01-31`;
  return (
    dayFault("from", from) ||
    dayFault("to", to) ||
    (sort && !LIST_ORDERS.includes(sort) && `no order '${sort}'; there are ${LIST_ORDERS.join(", ")}`) ||
    (filter.length > MOST_FILTERS && `a list takes up to ${MOST_FILTERS} filters`) ||
    (termsWithWords(q ?? "").length > DATA.search.mostTerms && DATA.search.tooLong) ||
    (topic && topicFault(topic)) ||
    (status && !statuses.includes(status) && refusalAbout(refusals.status, status))
  );
}

/** What is wrong with the address of a document, if anything. */
export function documentFault({ key, id }) {
  const hasKey = Boolean(key) || key === 0;
  if (hasKey === Boolean(id)) return "give either a key or an id";
  return hasKey && !/^[0-9]{1,20}$/.test(key) && `there is no document '${key}'`;
}

/** The field with this name, in any letter case. */
export const fieldNamed = (fields, name) =>
  fields.find((field) => field.name === name) ?? fields.find((field) => caseless(field.name) === caseless(name));

/** FIELD:VALUE as its two parts, if it names a field. A name may hold a colon, as "dc:creator" does, so the longest wins. */
export function splitFilter(fields, text) {
  for (let at = text.lastIndexOf(":"); at > 0; at = text.lastIndexOf(":", at - 1)) {
    const field = fieldNamed(fields, text.slice(0, at));
    if (field) return { field, value: text.slice(at + 1) };
  }
  return null;
}

const valueKey = (value) => caseless(value).replace(/^(-?[0-9]+)\.0$/, "$1"); // as `value_key` in views/search.py

/** Those of the values that are the wanted one in some spelling. */
export const spellingsAmong = (values, wanted) => values.filter((value) => valueKey(value) === valueKey(wanted));

/** Which of a field's values a filter means: the one that is spelled so, or else all its spellings. */
export const meantValues = (spellings, value) => (spellings.includes(value) ? [value] : spellings);
