// The service's models, and what saliq read from each.

import { go, linkTo } from "../core/address.js";
import { json, send } from "../core/api.js";
import { allModels, modelPath } from "../core/catalogue.js";
import { h, redraw, reveal } from "../core/dom.js";
import { Fetched } from "../core/fetched.js";
import { me } from "../core/session.js";
import { capitalised, counted, figure, percent, when } from "../core/words.js";
import { badge, button, callout, facts, iconButton, once, pageHeading, table } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { confirm, tell } from "../parts/overlays.js";
import { addModel, PRESETS } from "./add-model.js";

export const heading = "Models";

const MOST_LABELS = 24;
const SOURCES = { "built-in": "Built in", upload: "Uploaded", hub: "Hugging Face", url: "Model server" };
const RESIZING = {
  stretch: "Stretched to fit",
  "center-crop": "Cropped to the centre",
  letterbox: "Padded to fit",
  "shorter-side": "Scaled by its shorter side",
};

/** `chosen` has the `model` that the address names, or else the first, with its `versions`. */
let chosen, labelFilter;

export function open({ item }) {
  allModels().load();
  labelFilter = "";
  chosen = new Fetched(async () => {
    const model = await json(modelPath(item || (await json("/v1/models")).items[0].id));
    const versions = (await json(`${modelPath(model.id)}/versions`)).items;
    if (item) redraw(() => reveal(document.querySelector(".details"), "nearest"));
    return { model, versions };
  });
}

export function view() {
  return h("div.stack.wide",
    pageHeading(heading, "What saliq can explain, and how it feeds each model.",
      me.value.may_manage_models && button([icon("plus"), "Add a model"], () => addModel(), { class: "primary" })),
    h("div.models",
      h("nav.panel", { "aria-label": "Models" }, once(allModels(), (all) => h("ul", all.map(entry)))),
      h("section.details.panel", { "aria-label": "Details", tabindex: -1 }, once(chosen, details))));
}

const entry = ({ id, source, version }) =>
  h("li", { key: id },
    h("a", { href: `#models/${id}`, "aria-current": id === chosen.value?.model.id },
      icon("model"), h("span", h("strong", id), h("small", `${SOURCES[source]} · version ${version}`))));

function details({ model, versions }) {
  const { id, spec, source, version } = model, { may_submit, may_manage_models } = me.value;
  const changeable = may_manage_models && source !== "built-in", isNewest = version === versions[0].version;
  return [
    h("div.row.apart",
      h("div.row", h("h2", id), badge(`Version ${version}`), !isNewest && badge("Not the newest", "warning")),
      h("div.row",
        may_submit && isNewest && h("a.button", { href: linkTo("explain", { model: id }) }, "Explain with it"),
        h("a.button", { href: linkTo("history", { model: id }) }, "Its explanations"),
        changeable && [button("New version", () => addModel(id)), iconButton("erase", `Delete ${id}`, () => remove(id, id))])),
    spec.reading?.assumption && callout("warning", "Assumed.", spec.reading.assumption),
    h("div.columns",
      h("section", h("h3", "Input"), inputFacts(spec)),
      h("section", h("h3", "Output"), outputFacts(spec))),
    h("section", h("h3", "Origin"), facts([
      ["Source", SOURCES[source]],
      ["Repository", model.hub],
      ["URL", model.url],
      ["Protocol", spec.protocol],
      ["SHA-256", model.sha256 && h("code", model.sha256)],
    ])),
    labelsView(spec),
    source !== "built-in" && h("section", h("h3", "Versions"), versionsTable(model, versions, changeable)),
  ];
}

function normalisation(preprocess) {
  if (typeof preprocess === "string") return PRESETS[preprocess] ?? preprocess;
  const numbers = (values) => values.map((value) => figure(value, 3)).join(", ");
  return `Mean ${numbers(preprocess.mean)}; deviation ${numbers(preprocess.std)}${preprocess.bgr ? "; then BGR" : ""}`;
}

const inputFacts = ({ size, channels, resize, crop, interpolation, preprocess, layout, dtype, range }) => facts([
  ["Size", `${size[0]} × ${size[1]}, ${channels === 1 ? "grey" : "colour"}`],
  ["Resizing", `${RESIZING[resize]}${crop < 1 ? ` (${percent(crop)})` : ""}, ${interpolation}`],
  ["Normalisation", normalisation(preprocess)],
  ["Range", range?.join(" to ")],
  ["Tensor", `${layout.toUpperCase()}, ${dtype}`],
]);

const outputFacts = ({ task = "classification", output, classes, decoder, threshold }) => facts([
  ["Task", capitalised(task)],
  ["Scores", capitalised(output.replace("-", " "))],
  [task === "regression" ? "Outputs" : "Classes", classes?.toLocaleString("en")],
  ["Layout", decoder],
  ["Threshold", threshold?.toString()],
]);

function labelsView({ labels, task }) {
  if (task === "embedding") return null;
  if (!labels) return h("section", h("h3", "Labels"), h("p.quiet", "It has none, so its outputs go by their numbers."));
  const fitting = [...labels.entries()].filter(([, label]) => label.toLowerCase().includes(labelFilter.toLowerCase()));
  const oninput = ({ target }) => (labelFilter = target.value);
  return h("section",
    h("div.row.apart",
      h("h3", counted(labels.length, "label")),
      labels.length > MOST_LABELS
        && h("input", { type: "search", "aria-label": "Find a label", placeholder: "Find a label", value: labelFilter, oninput })),
    h("ul.chips", { "aria-label": "Labels" },
      fitting.slice(0, MOST_LABELS).map(([index, label]) => h("li.chip", h("small", String(index)), label))),
    fitting.length > MOST_LABELS && h("p.hint", `And ${(fitting.length - MOST_LABELS).toLocaleString("en")} more.`),
    !fitting.length && h("p.hint", "No label has these letters."));
}

function versionsTable(model, versions, changeable) {
  return table("Versions", ["Version", "Added", "Source", h("span.unseen", "Actions")], versions.map((each) => {
    const name = `${each.id}@${each.version}`;
    return [
      h("a", { href: `#models/${name}`, "aria-current": each.version === model.version }, name),
      each.created_at && when(each.created_at),
      each.hub ?? each.url ?? h("code", each.sha256?.slice(0, 12)),
      changeable && versions.length > 1 && iconButton("erase", `Delete ${name}`, () => remove(name, each.id)),
    ];
  }));
}

/** `name` is the `id` for all of a model's versions, or `ID@N` for one. */
function remove(name, id) {
  confirm({
    heading: `Delete ${name}?`,
    words: `${name === id ? "All its versions go. " : ""}Finished explanations stay, but those still waiting for it fail.`,
    action: "Delete",
    async work() {
      await send("DELETE", modelPath(name));
      tell(`Deleted ${name}.`);
      go(name === id ? "#models" : `#models/${id}`);
    },
  });
}
