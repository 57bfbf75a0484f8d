// The form that asks for an explanation, or for two.

import { SECOND_IMAGE } from "../card/exports.js";
import { json, send } from "../core/api.js";
import { allChoices, allModels, modelPath } from "../core/catalogue.js";
import { h } from "../core/dom.js";
import { Fetched } from "../core/fetched.js";
import { Form, refusal } from "../core/form.js";
import { problem } from "../parts/basics.js";
import { chooser, IMAGES } from "../parts/chooser.js";

const PATH = "/v1/explanations";
const MOST_SUGGESTIONS = 50;
/** Each task calls its target by a name, and explains something if none is given. */
const TARGETS = {
  classification: ["Class", "The top one"],
  regression: ["Output", "A name or an index"],
  detection: ["Class", "Any"],
  segmentation: ["Class", "The largest"],
};
const METHODS = {
  "leg-tv": "A smooth map with error bars. Start here.",
  leg: "The same evidence, without smoothing.",
  "key-mask": "The fewest pixels that change the answer.",
  "meaningful-perturbation": "A small mask that removes the answer.",
  rise: "The mean of random masks, weighted by score.",
  lime: "A linear fit over the image's segments.",
  "kernel-shap": "Shapley values of the image's segments.",
};

/** These are the explanations that the form has started since it was last changed. */
let started = [];
let model = null;

export const form = new Form("request", {
  image: [], compare_to: [], model: "", method: "leg-tv", target: "", box: "",
  compare: false, second_method: "", second_target: "",
  budget: "", seed: "", range: "", metadata: "", evaluate: false,
}, (changed) => {
  started = [];
  if (changed === "model") form.errors = []; // They were the other model's.
});

/** Gives the chosen model's spec, once that has come. The first model stands in for one that is gone. */
function chosenSpec() {
  const all = allModels().value, { values } = form;
  if (!all) return null;
  const chosen = all.find(({ id }) => id === values.model) ?? all[0];
  values.model = chosen.id;
  const name = `${chosen.id}@${chosen.version}`;
  if (model?.name !== name) model = { name, details: new Fetched(() => json(modelPath(chosen.id))) };
  return model.details.value?.spec;
}

const takesBox = (task) => task === "detection" || task === "segmentation";

function metadataOf(lines) {
  return Object.fromEntries(lines.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = line.match(/^([^=]+)=(.*)$/) ?? [];
    if (!name) throw refusal("metadata", "Write each line as name=value.");
    return [name.trim(), value.trim()];
  }));
}

/** Gives the fields of one request, or of two. What the model's task has no use for is left out. */
function requestsOf(values, task) {
  const [image] = values.image, [compare_to] = task === "embedding" ? values.compare_to : [];
  if (!image) throw refusal("image", "Choose an image first.");
  const typed = (name, wanted = true) => (wanted ? values[name].trim() : "");
  const first = {
    image, compare_to, model: values.model, method: values.method,
    target: typed("target", task in TARGETS), box: typed("box", takesBox(task)),
    budget: typed("budget"), seed: typed("seed"), range: typed("range"), evaluate: values.evaluate,
    metadata: { ...metadataOf(values.metadata), [SECOND_IMAGE]: compare_to?.name },
  };
  if (!values.compare) return [first];
  const method = values.second_method || first.method;
  const target = typed("second_target", task in TARGETS) || first.target;
  if (method === first.method && target === first.target) {
    throw refusal("second_method", "To compare, choose another method or class.");
  }
  return [first, { ...first, method, target }];
}

/** Both requests are checked before either runs, so that a comparison starts whole or not at all. */
async function start([first, second]) {
  if (!second) return [(await send("POST", PATH, first)).id];
  const check = (request) => send("POST", `${PATH}/check`, { ...request, image: null });
  await check(first);
  await check(second).catch((problem) => {
    for (const error of problem.errors) error.field = error.field.replace(/^(method|target)$/, "second_$1");
    throw problem;
  });
  const one = await send("POST", PATH, first);
  try {
    return [one.id, (await send("POST", PATH, second)).id];
  } catch (problem) { // The queue may be full, for example.
    await send("DELETE", one.links.self);
    throw problem;
  }
}

/** `show` gets the ids that were started, and `isRunning` says whether one of them still is. */
export function requestView({ show, isRunning }) {
  const spec = chosenSpec(), task = spec?.task ?? "classification", { values } = form;
  const methods = allChoices().value?.methods ?? [values.method];
  const submit = async () => {
    const { spec } = await json(modelPath(values.model));
    started = await start(requestsOf(values, spec.task ?? "classification"));
    show(started);
  };
  return form.view(submit, { class: "panel", "aria-label": "Explain an image" }, [
    [allModels(), allChoices(), model?.details].map((each) => each && problem(each.error, each.load)),
    chooser(form, "image", "Image", { prompt: "Drop, paste or choose an image", accept: IMAGES }),
    form.select("model", "Model", allModels().value?.map(({ id }) => id) ?? []),
    task === "embedding" && chooser(form, "compare_to", "Second image", {
      prompt: "Drop or choose an image", hint: "Without one, the image is compared to itself.", accept: IMAGES,
    }),
    task in TARGETS && classField("target", TARGETS[task], spec),
    takesBox(task) && form.input("box", "Box", { placeholder: "x, y, width, height", hint: "In the image's pixels." }),
    form.select("method", "Method", methods, METHODS[values.method]),
    form.checkbox("compare", `Compare with another method${task in TARGETS ? ` or ${TARGETS[task][0].toLowerCase()}` : ""}`),
    values.compare && h("div.pair",
      form.select("second_method", "Second method", [["", "The same"], ...methods]),
      task in TARGETS && classField("second_target", [`Second ${TARGETS[task][0].toLowerCase()}`, "The same"], spec)),
    moreSettings(),
    form.footer("Explain", { waiting: form.busy || started.some(isRunning) }),
  ]);
}

function classField(name, [label, placeholder], spec) {
  const typed = form.values[name].trim().toLowerCase(), labels = spec?.labels ?? [];
  const fitting = new Set(labels.filter((each) => each.toLowerCase().includes(typed)));
  const byIndex = /^\d+$/.test(typed) && !labels.includes(typed) && labels[Number(typed)];
  return [
    form.input(name, label, { placeholder, list: `${name}-labels`, hint: byIndex && `That is ${byIndex}.` }),
    h("datalist", { id: `${name}-labels` }, [...fitting].slice(0, MOST_SUGGESTIONS).map((value) => h("option", { value }))),
  ];
}

const moreSettings = () =>
  h("details", h("summary", "Budget, checks and metadata"), h("div.stack",
    h("div.pair",
      form.input("budget", "Model calls", { inputmode: "numeric", placeholder: "By method" }),
      form.input("seed", "Seed", { inputmode: "numeric", placeholder: "0" })),
    form.input("range", "Range", { placeholder: "0, 4095", hint: "Black and white, in an image of over 8 bits." }),
    form.input("metadata", "Metadata", {
      tag: "textarea", rows: 2, placeholder: "case=1042", hint: "One name=value a line, to find it by later.",
    }),
    form.checkbox("evaluate", "Judge the map against a random one")));
