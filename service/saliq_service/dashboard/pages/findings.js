// What a finished audit found: its figures, its shortcuts, its errors, its classes and its images.

import { linkToCards } from "../core/address.js";
import { json, text } from "../core/api.js";
import { h } from "../core/dom.js";
import { Fetched, Pictures } from "../core/fetched.js";
import { capitalised, className, counted, percent } from "../core/words.js";
import { badge, button, callout, once, photo, problem, switcher, table } from "../parts/basics.js";
import { thumbnail } from "../parts/tile.js";

const AT_A_TIME = { classes: 12, images: 24 };
const MOST_CONFUSIONS = 8;
const KINDS = {
  All: () => true,
  Doubtful: (row) => row.doubts.length > 0,
  Wrong: (row) => row.correct === false,
  "Not explained": (row) => Boolean(row.error),
};

export class Findings {
  #pictures = new Pictures();
  #kind = "All";
  #counts = { ...AT_A_TIME };

  constructor(path) {
    this.path = path;
    this.found = new Fetched(() => json(`${path}/findings.json`));
    this.rows = new Fetched(async () =>
      (await text(`${path}/summary.jsonl`)).split("\n").filter(Boolean).map((line) => JSON.parse(line)));
  }

  view(audit) {
    return [
      figures(audit),
      once(this.found, ({ sentences, shortcuts, search, truth, classes }) => [
        h("section.panel", h("h2", "Findings"), h("ul.sentences", sentences.map((sentence) => h("li", sentence)))),
        this.#cues("Shortcuts", shortcuts, "bad"),
        this.#cues("Possible shortcuts that were not tested", search.not_tested, "warning"),
        truth && truthView(truth),
        classes.length && this.#classes(classes),
      ]),
      once(this.rows, (rows) => this.#images(rows)),
    ];
  }

  #picture(name) {
    return this.#pictures.at(`${this.path}/${name}`);
  }

  /** A cue, such as a watermark, is something that recurs in the images of one class. */
  #cues(heading, cues, tone) {
    const picture = (cue, { value, error, load }) =>
      [value && h("img", { src: value, alt: `The cue of ${className(cue)}` }), problem(error, load)];
    return cues.length && h("section", h("h2", heading), cues.map((cue) =>
      h("div.cue.panel.stack",
        callout(tone, "", cue.sentence),
        h("div.strips.stack", { role: "group", "aria-label": "Pictures of the cue", tabindex: 0 },
          cue.pictures.map((name) => picture(cue, this.#picture(name)))))));
  }

  #classes(classes) {
    const tile = ({ label, images, mean_map }) =>
      h("li.tile", h("div",
        photo(this.#picture(mean_map), `The mean map of ${label}`),
        h("strong", label),
        h("small", counted(images, "image"))));
    return h("section",
      h("div", h("h2", "Classes"), h("p.quiet", "Each class's mean map shows where in the frame the model tends to look.")),
      this.#some("classes", classes, tile));
  }

  #images(rows) {
    const choices = Object.entries(KINDS)
      .map(([kind, fits]) => [kind, rows.filter(fits).length])
      .filter(([, count]) => count)
      .map(([kind, count]) => [kind, `${kind} ${count.toLocaleString("en")}`]);
    return h("section",
      h("div.row.apart", h("h2", "Images"), switcher("Which images", choices, this.#kind, (kind) => (this.#kind = kind))),
      this.#some("images", rows.filter(KINDS[this.#kind]), imageTile));
  }

  /** Shows the first items of a list, and more on request. */
  #some(list, items, tile) {
    const count = this.#counts[list];
    return [
      h("ul.tiles", { class: list }, items.slice(0, count).map(tile)),
      items.length > count && button(`Show more ${list}`, () => (this.#counts[list] += AT_A_TIME[list]), { class: "more" }),
    ];
  }
}

function figures({ images, overview: { accuracy, shortcuts, doubtful, failed } }) {
  const figure = (term, value, tone) =>
    h("div.panel", { class: value > 0 && tone }, h("dt", term), h("dd", value.toLocaleString("en")));
  return h("dl.figures",
    figure("Images", images),
    accuracy !== null && figure("Right", percent(accuracy)),
    figure("Shortcuts", shortcuts ?? "Unknown", "bad"),
    figure("Doubtful", doubtful, "warning"),
    figure("Not explained", failed, "bad"));
}

function truthView({ groups, confusions }) {
  const panel = (heading, headings, rows) => rows.length && h("section.panel", h("h2", heading), table(heading, headings, rows));
  const reasons = Object.entries(groups ?? {}).map(([group, count]) => [capitalised(group), String(count)]);
  const errors = confusions.slice(0, MOST_CONFUSIONS).map(({ truth, predicted, images }) => [truth, predicted, String(images)]);
  return (reasons.length || errors.length) && h("div.columns",
    panel("Answers and reasons", ["The model was", "Images"], reasons),
    panel("The most frequent errors", ["True label", "The model said", "Images"], errors));
}

function imageTile(row) {
  const { name, explanation, label, predicted, truth, correct, doubts, error } = row;
  const gravest = ["Not explained", "Doubtful", "Wrong"].find((kind) => KINDS[kind](row));
  const content = [
    explanation ? thumbnail(explanation) : h("span.photo", "No picture"),
    h("strong", { title: name }, name),
    h("span", predicted ?? label),
    correct === false && h("small", `True label: ${truth}`),
    (error || doubts.length) && h("small.whole", error ?? `${capitalised(doubts.join("; "))}.`),
    gravest && badge(gravest, gravest === "Doubtful" ? "warning" : "bad"),
  ];
  return h("li.tile", { key: name }, explanation ? h("a", { href: linkToCards([explanation]) }, content) : h("div", content));
}
