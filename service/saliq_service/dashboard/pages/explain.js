// The main page: the form, the one or two explanations that the address names, and the latest ones.

import { Card } from "../card/card.js";
import { cardView } from "../card/view.js";
import { go, linkToCards } from "../core/address.js";
import { blob, json } from "../core/api.js";
import { h, redraw, reveal } from "../core/dom.js";
import { Fetched } from "../core/fetched.js";
import { me } from "../core/session.js";
import { imageName } from "../core/words.js";
import { button, iconButton, problem } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { tell } from "../parts/overlays.js";
import { tile } from "../parts/tile.js";
import { form, requestView } from "./request.js";

export const heading = "Explain";

let cards = [], recent = null, isOpen = false;

const shown = () => cards.map((card) => card.id);

export function open({ ids, query }) {
  isOpen = true;
  recent?.load();
  recent ??= new Fetched(async () => (await json("/v1/explanations?limit=4")).items);
  if (query.has("model")) form.set("model", query.get("model"));
  const added = ids.find((id) => !shown().includes(id));
  keepCards(ids);
  if (added) redraw(() => revealCard(added));
}

export function close() {
  isOpen = false;
  keepCards([]);
}

function keepCards(ids) {
  for (const card of cards) if (!ids.includes(card.id)) card.close();
  cards = ids.map((id) => cards.find((card) => card.id === id) ?? new Card(id, recent.load));
}

/** On a phone the card is below the form. Beside the form, the page's top is the better place. */
function revealCard(id) {
  const node = document.getElementById(`card-${id}`);
  reveal(node, "start");
  if (node && node.getBoundingClientRect().top + scrollY < innerHeight / 4) scrollTo(0, 0);
}

const show = (ids) => go(linkToCards(ids));

export function view() {
  const isRunning = (id) => cards.some((card) => card.id === id && card.going);
  return h("div.explain", { class: !me.value.may_submit && "alone" },
    h("h1.unseen", heading),
    me.value.may_submit && requestView({ show, isRunning }),
    h("div.stage",
      cards.length ? h("div.cards", { class: cards.length > 1 && "two" }, cards.map(placedCard)) : welcome(),
      recentView()));
}

function placedCard(card) {
  const close = () => show(shown().filter((id) => id !== card.id));
  const replace = (next) => show(shown().map((id) => (id === card.id ? next : id)));
  return cardView(card, { close, erased: close, replace });
}

function welcome() {
  const sample = h("img", { src: "/dashboard/style/sample.jpg", alt: "A cat whose eyes are marked in red" });
  return h("div.welcome.panel", sample, h("div.stack",
    h("h2", "See what your model looked at"),
    h("p.quiet", "Choose an image and a model. saliq marks the parts of the image that drove the model's answer, "
      + "says how far to rely on that, and signs the result."),
    h("div.row", button([icon("image"), "Try the sample cat"], trySample))));
}

async function trySample() {
  try {
    form.set("image", [new File([await blob("/dashboard/cat.jpg")], "cat.jpg")]);
    redraw(() => document.getElementById(form.id)?.requestSubmit());
  } catch (error) {
    tell(error.message, { failed: true });
  }
}

function recentView() {
  const beside = (explanation) => cards.length && !shown().includes(explanation.id)
    && iconButton("compare", `Compare with ${imageName(explanation)}`, () => show([shown()[0], explanation.id]));
  return [
    problem(recent.error, recent.load),
    recent.value?.length && h("section.recent", { "aria-label": "Recent" },
      h("div.row.apart", h("h2", "Recent"), h("a", { href: "#history" }, "See all")),
      h("ul.tiles", recent.value.map((each) => tile(each, beside(each), { marked: shown().includes(each.id) })))),
  ];
}

// An image that is pasted or dropped anywhere on this page is the one to explain.
function take(event, { files }) {
  if (!isOpen || !files.length || event.defaultPrevented || event.target.closest?.("dialog")) return;
  event.preventDefault();
  form.set("image", [files[0]]);
}
addEventListener("paste", (event) => take(event, event.clipboardData));
addEventListener("drop", (event) => take(event, event.dataTransfer));
addEventListener("dragover", (event) => isOpen && event.preventDefault());
