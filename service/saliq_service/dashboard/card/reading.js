// What a card says: how far the work has got, and then the answer and whether to rely on the map.

import { linkTo } from "../core/address.js";
import { h } from "../core/dom.js";
import { me } from "../core/session.js";
import { capitalised, className, counted, figure, percent } from "../core/words.js";
import { button, callout, facts, problem, table } from "../parts/basics.js";
import { TONES } from "../parts/tile.js";

const NOT_RATED = "An earlier saliq made this map. Explain the image again for a verdict.";
const SCORES = {
  key_size: ["Key size", "The share of top pixels that changes the answer when hidden. Smaller is better."],
  deletion: ["Deletion", "The mean score as the top pixels are removed. Smaller is better."],
  insertion: ["Insertion", "The mean score as the top pixels are put back. Larger is better."],
};

/** `sign` asks for the map on screen as an explanation of its own. It is null where that cannot be done. */
export function readingView(card, sign) {
  const { result, error, status, metadata } = card.explanation;
  return h("div.reading",
    card.going && progress(card),
    status === "canceled" && h("div", { role: "status" }, callout("info", "Canceled.")),
    error && problem({ message: error.errors?.[0].detail ?? error.detail }),
    card.view && findings(card, sign),
    result && [
      shares("Top classes", result.top, "probability", result),
      shares("Areas", result.areas, "share", result),
      result.notes.length && section(card.view?.adjusted ? "Notes on the signed map" : "Notes",
        h("ul.notes", result.notes.map((note) => h("li", note)))),
    ],
    Object.keys(metadata).length && section("Metadata", facts(Object.entries(metadata).map(([name, value]) =>
      [name, h("a", { href: linkTo("history", { metadata: `${name}=${value}` }) }, value)]))));
}

const section = (heading, ...body) => h("section", h("h3", heading), body);

function progress(card) {
  const { explanation: { status, progress }, preview, offline } = card;
  const doing = status === "queued" ? "Waiting for a worker." : "Calling the model.";
  return h("div.running",
    h("div.row.apart",
      h("strong", { role: "status" }, offline ? "saliq does not answer. Trying again." : doing),
      me.value.may_submit && button("Cancel", card.cancel, { class: "small" })),
    h("progress", { key: status, "aria-label": "Progress", value: status === "running" ? progress : null }),
    preview && h("p.hint", `The picture is a preview from ${counted(preview.model_calls, "model call")}.`));
}

/** The verdict and the scores were made for the signed map, so no other map is shown with them. */
function findings(card, sign) {
  const { view, explanation: { result: { trust, evaluation } } } = card;
  const { headline, said, drove } = view.words;
  const sentences = h("div.sentences", h("p", h("strong", `${headline}.`), " ", said), h("p", drove));
  if (view.adjusted) {
    return [sentences, h("div.verdict", callout("info", "Adjusted view, not rated.", view.adjusted,
      h("div.row",
        button("Show the signed map", card.reset, { class: "small" }),
        sign && view.adjustment.penalty !== null && button("Explain with this penalty", sign, { class: "small" }))))];
  }
  return [
    sentences,
    h("div.verdict", trust?.verdict
      ? callout(TONES[trust.verdict], `${capitalised(trust.verdict)}.`, trust.reason)
      : callout("info", "Not rated.", NOT_RATED)),
    trust && section("Checks", h("p.quiet", trust.summary), evaluation && scores(evaluation)),
  ];
}

function scores({ map, random }) {
  const rows = Object.entries(SCORES)
    .filter(([name]) => map[name] != null)
    .map(([name, [term, meaning]]) => [[term, h("p.hint", meaning)], figure(map[name]), figure(random[name])]);
  return table("Scores", ["Score", "Map", "Random"], rows);
}

/** Lists classes with a bar for the number under `name`. */
function shares(heading, classes, name, { target }) {
  const row = (each) => {
    const explained = each.index === target.index && each.label === target.label;
    return h("li", { class: explained && "explained", style: { "--share": each[name] ?? 0 } },
      h("span", className(each)), " ", h("span.number", each[name] != null && percent(each[name])));
  };
  return classes?.length && section(heading, h("ul.shares", classes.map(row)));
}
