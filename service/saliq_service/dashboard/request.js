// The form that asks for an explanation, or for two.

import { json, post } from "./api.js";
import { curl, showCurl } from "./curl.js";
import { onSubmit, reporting } from "./page.js";
import { show } from "./stage.js";

const form = document.querySelector("#request"), fields = form.elements;
const chosen = document.querySelector("#chosen");
const PATH = "/v1/explanations";

export function offerMethods(names) {
  for (const select of [fields.method, fields.method2]) {
    select.replaceChildren(...names.map((name) => new Option(name)));
  }
}

export async function loadModels(wanted = fields.model.value) {
  const { items } = await json("/v1/models");
  fields.model.replaceChildren(...items.map(({ id }) => new Option(id, id, false, id === wanted)));
  await offerLabels();
}

async function offerLabels() {
  const id = fields.model.value, { spec } = await json(`/v1/models/${id}`);
  if (id !== fields.model.value) return;
  document.querySelector("#labels").replaceChildren(...(spec.labels ?? []).map((label) => new Option(label, label)));
}

function choose(files) {
  if (!files.length) return;
  if (fields.image.files !== files) fields.image.files = files;
  document.querySelector("#chosen-name").textContent = files[0].name;
  URL.revokeObjectURL(chosen.src);
  chosen.src = URL.createObjectURL(files[0]);
}

fields.model.onchange = () => {
  fields.target.value = fields.target2.value = "";
  reporting(form.querySelector(".error"), offerLabels);
};
fields.compare.onchange = () => (document.querySelector("#second").hidden = !fields.compare.checked);
fields.image.onchange = () => choose(fields.image.files);
chosen.onload = chosen.onerror = ({ type }) => (chosen.hidden = type === "error"); // As with HEIC.
addEventListener("paste", (event) => choose(event.clipboardData.files));
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (event.target.closest?.("dialog") || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") choose(event.dataTransfer.files);
  });
}

onSubmit(form, async () => {
  const [image] = fields.image.files, value = (name) => fields[name].value.trim();
  if (!image) throw new Error("Choose an image first.");
  const sides = [[value("method"), value("target")]];
  if (fields.compare.checked) sides.push([value("method2"), value("target2") || value("target")]);
  if (String(sides[0]) === String(sides[1])) throw new Error("To compare, choose another method or class.");
  const requests = sides.map(([method, target]) => Object.entries({
    image, model: value("model"), method, target, budget: value("budget"), seed: value("seed"),
    range: value("range"), evaluate: fields.evaluate.checked && "true",
  }).filter(([, given]) => given));
  showCurl(requests.map((request) => curl(PATH, request)));
  const ids = [];
  for (const request of requests) {
    ids.push((await post(PATH, request)).id);
    show(ids);
    dispatchEvent(new Event("explained"));
  }
});
