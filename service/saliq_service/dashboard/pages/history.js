// Every explanation that the key may see, with filters that the address keeps.

import { go, linkTo, linkToCards } from "../core/address.js";
import { allModels } from "../core/catalogue.js";
import { h, redraw } from "../core/dom.js";
import { Listing } from "../core/fetched.js";
import { Form } from "../core/form.js";
import { me } from "../core/session.js";
import { capitalised, imageName, isGoing } from "../core/words.js";
import { button, empty, loading, pageHeading, problem } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { erase, tile } from "../parts/tile.js";

export const heading = "History";

const PAGE = 24;
const TYPING_MILLISECONDS = 250;
const REFRESH_MILLISECONDS = 2000;
const NO_FILTERS = { name: "", label: "", model: "", status: "", metadata: "", from: "", to: "" };
const STATUSES = ["succeeded", "failed", "canceled", "running", "queued"];

const filters = new Form("filters", { ...NO_FILTERS }, () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MILLISECONDS);
});
let listing, selected, typing, refreshing, filtersShown = false;

const given = () => Object.entries(filters.values).filter(([, value]) => value.trim());

export function open({ query }) {
  for (const name in NO_FILTERS) filters.values[name] = query.get(name) ?? "";
  filtersShown = given().some(([name]) => name !== "name");
  search();
  refreshing ??= setInterval(() => listing.items?.some(isGoing) && listing.refresh(), REFRESH_MILLISECONDS);
}

export function close() {
  clearTimeout(typing);
  clearInterval(refreshing);
  refreshing = null;
}

function search() {
  history.replaceState(null, "", given().length ? linkTo("history", given()) : "#history");
  listing = new Listing(`/v1/explanations?${queryOf(filters.values)}`);
  selected = new Set();
  redraw();
}

/** The days are the user's own, and both are included. */
function queryOf({ name, label, model, status, metadata, from, to }) {
  const [, key, value] = metadata.match(/^([^=]+)=(.+)$/) ?? [];
  const wanted = { name, label, model, status, since: midnight(from, 0), until: midnight(to, 1), limit: String(PAGE) };
  if (key) wanted[`metadata.${key.trim()}`] = value;
  const stated = Object.entries(wanted).filter(([, each]) => each);
  return new URLSearchParams(stated.map(([field, each]) => [field, each.trim()]));
}

function midnight(day, daysLater) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return day && time.toJSON();
}

export function view() {
  const whose = me.value.sees_all ? "Every explanation on this service" : "Your explanations";
  return h("div.stack.wide",
    pageHeading(heading, `${whose}, the newest first.`),
    filtersView(),
    listing.items?.length && h("ul.tiles", { "aria-label": "Explanations" }, listing.items.map(selectable)),
    listing.items?.length === 0 && !listing.next && nothing(),
    problem(listing.error, listing.more),
    listing.items
      ? listing.next && button("Show older ones", listing.more, { class: "more", "aria-disabled": listing.loading })
      : !listing.error && loading(),
    selected.size && selectionBar());
}

function filtersView() {
  const { model, metadata } = filters.values;
  const models = new Set([...(allModels().value ?? []).map(({ id }) => id), model].filter(Boolean));
  const unfinished = metadata.trim() && !/^[^=]+=.+$/.test(metadata);
  const toggle = () => (filtersShown = !filtersShown);
  return filters.view(search, { class: filtersShown && "expanded", role: "search" }, [
    h("div.search", icon("search"), filters.input("name", "Name", { type: "search", placeholder: "Search by name" })),
    button([icon("sliders"), "Filters"], toggle, { class: "expand", "aria-expanded": filtersShown }),
    filters.input("label", "Class", { placeholder: "Any" }),
    filters.select("model", "Model", [["", "Any"], ...models]),
    filters.select("status", "Status", [["", "Any"], ...STATUSES.map((each) => [each, capitalised(each)])]),
    filters.input("metadata", "Metadata", { placeholder: "name=value", hint: unfinished && "Not applied: write name=value." }),
    filters.input("from", "From", { type: "date" }),
    filters.input("to", "To", { type: "date" }),
  ]);
}

function nothing() {
  if (given().length) {
    return empty("search", "Nothing fits these filters", "A name may be any part of one. A class must be a whole label.",
      h("a.button", { href: "#history" }, "Clear the filters"));
  }
  return empty("history", "No explanations yet", "Each one is kept here with its image, until it is erased.",
    me.value.may_submit && h("a.button.primary", { href: "#explain" }, "Explain an image"));
}

function selectable(explanation) {
  const { id } = explanation, marked = selected.has(id);
  const oninput = () => (marked ? selected.delete(id) : selected.add(id));
  const tick = h("input", { type: "checkbox", "aria-label": `Select ${imageName(explanation)}`, checked: marked, oninput });
  return tile(explanation, h("label.tick", tick), { marked });
}

function selectionBar() {
  const erased = (id) => {
    listing.remove(id);
    selected.delete(id);
  };
  const compare = () => go(linkToCards([...selected]));
  const eraseAll = () => erase(listing.items.filter(({ id }) => selected.has(id)), erased);
  return h("div.selection", { role: "group", "aria-label": "Selection" },
    h("strong", `${selected.size} selected`),
    button([icon("compare"), "Compare"], compare, { disabled: selected.size !== 2, title: "Select two" }),
    me.value.may_submit && button([icon("erase"), "Erase"], eraseAll),
    button("Clear", () => selected.clear(), { class: "plain" }));
}
