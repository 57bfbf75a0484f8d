// The small pieces that every page is made of.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";

/** A double-click counts once. `detail` is the number of clicks in a row. */
export const button = (content, work, props = {}) =>
  h("button.button", { type: "button", onclick: ({ detail }) => detail < 2 && work(), ...props }, content);

export const iconButton = (name, label, work) =>
  button(icon(name), work, { class: "plain square", "aria-label": label, title: label });

/** A tone is `good`, `warning`, `bad` or `info`. */
export const badge = (words, tone) => h("span.badge", { class: tone }, words);

export const callout = (tone, heading, ...body) =>
  h("div.callout", { class: tone }, icon(tone), h("div", h("strong", heading), " ", body));

export const problem = (error, retry) =>
  error && h("div.problem", { role: "alert" }, h("p", error.message), retry && button("Try again", retry, { class: "small" }));

export const loading = () => h("p.loading", { role: "status" }, h("span.spinner"), "Loading…");

/** Describes a `Fetched` value by `view`, or else why there is none. */
export const once = (fetched, view) =>
  [problem(fetched.error, fetched.load), fetched.value ? view(fetched.value) : !fetched.error && loading()];

export const empty = (name, heading, words, ...more) =>
  h("div.empty", h("span.emblem", icon(name)), h("h2", heading), h("p", words), more);

export const pageHeading = (heading, words, ...actions) =>
  h("div.page-heading", h("div", h("h1", heading), h("p", words)), h("div.row", actions));

/** Each fact is a pair of a term and its value. One without a value is left out. */
export const facts = (pairs) =>
  h("dl.facts", pairs.map(([term, value]) => value && h("div", h("dt", term), h("dd", value))));

/** A table that scrolls sideways where it must, also by the keyboard. */
export const table = (label, headings, rows) =>
  h("div.table", { role: "group", "aria-label": label, tabindex: 0 },
    h("table",
      h("thead", h("tr", headings.map((heading) => h("th", heading)))),
      h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));

/** A row of buttons, of which one is chosen. Each choice is a pair of a value and its words. */
export const switcher = (label, choices, chosen, choose) =>
  h("div.switcher", { role: "group", "aria-label": label }, choices.map(([value, words]) =>
    h("button", { type: "button", "aria-pressed": value === chosen, onclick: () => choose(value) }, words)));

/** Shows a picture that is being `Fetched`. */
export const photo = (fetched, alt = "") =>
  h("span.photo", fetched.value ? h("img", { src: fetched.value, alt }) : fetched.error && [icon("image"), "No picture"]);
