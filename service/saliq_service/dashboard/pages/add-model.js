// The dialog that adds a model, or a new version of one. Its state outlives the dialog, because
// adding can take minutes.

import { go } from "../core/address.js";
import { send } from "../core/api.js";
import { allChoices, allModels, modelPath } from "../core/catalogue.js";
import { curl, python } from "../core/commands.js";
import { h, redraw } from "../core/dom.js";
import { Form, refusal } from "../core/form.js";
import { capitalised } from "../core/words.js";
import { switcher } from "../parts/basics.js";
import { chooser } from "../parts/chooser.js";
import { commandBox } from "../parts/command.js";
import { dialog, tell } from "../parts/overlays.js";

const SOURCES = [["file", "Files"], ["hub", "Hugging Face"], ["url", "Model server"]];
export const PRESETS = {
  imagenet: "ImageNet's mean and deviation",
  unit: "Pixels from 0 to 1",
  signed: "Pixels from −1 to 1",
  raw: "Pixels from 0 to 255",
  caffe: "Caffe's: BGR, less the mean",
};

/** `replaces` is the id that gets a new version, or null for a new model. */
const newDraft = (replaces) => ({
  replaces,
  source: "file",
  form: new Form("new-model", {
    id: "", file: [], hub: "", url: "", labels: [],
    "spec.task": "", "spec.preprocess": "", "spec.size": "", "spec.headers": "", spec: "",
  }),
});

let draft = newDraft(null), isOpen = false;

export function addModel(replaces = null) {
  if (replaces !== draft.replaces) draft = newDraft(replaces);
  isOpen = true;
}

function specOf({ source, form: { values } }) {
  let spec;
  try {
    spec = { ...JSON.parse(values.spec.trim() || "{}") };
  } catch (error) {
    throw refusal("spec", `This is not valid JSON: ${error.message}`);
  }
  for (const name of ["task", "preprocess"]) if (values[`spec.${name}`]) spec[name] = values[`spec.${name}`];
  if (values["spec.size"].trim()) {
    const [, height, width = height] = values["spec.size"].match(/^\s*(\d+)(?:\s*[x×, ]\s*(\d+))?\s*$/) ?? [];
    if (!height) throw refusal("spec.size", "Write the height and the width, as in 224 × 224.");
    spec.size = [Number(height), Number(width)];
  }
  const authorization = source === "url" && values["spec.headers"].trim();
  return authorization ? { ...spec, headers: { ...spec.headers, Authorization: authorization } } : spec;
}

function requestOf(asked) {
  const { source, replaces, form: { values } } = asked;
  const where = {
    file: values.file.length ? values.file : null,
    hub: values.hub.trim().replace(/^(hf:\/\/|https:\/\/huggingface\.co\/)/, ""),
    url: values.url.trim(),
  };
  const id = replaces ? null : values.id.trim();
  const fields = { id, [source]: where[source], labels: values.labels[0], spec: specOf(asked) };
  return replaces ? { method: "PUT", path: modelPath(replaces), fields } : { method: "POST", path: "/v1/models", fields };
}

async function submit(asked) {
  const { method, path, fields } = requestOf(asked), name = asked.replaces ?? fields.id;
  if (!name) throw refusal("id", "Give the model a name.");
  if (!fields[asked.source]) throw refusal(asked.source, "Say where the model is.");
  const watched = () => isOpen && draft === asked;
  const added = await send(method, path, fields).catch((problem) => {
    const reopen = () => {
      [draft, isOpen] = [asked, true];
      redraw(() => asked.form.revealErrors());
    };
    const reason = problem.errors[0]?.detail ?? problem.message;
    if (!watched()) tell(`${name} was not added. ${reason}`, { failed: true, action: { words: "Change it", work: reopen } });
    throw problem;
  });
  await allModels().load();
  tell(asked.replaces ? `${name} is now at version ${added.version}.` : `${name} was added.`);
  if (watched()) go(`#models/${added.id}`);
  if (draft === asked) [draft, isOpen] = [newDraft(null), false];
}

export function addModelDialog() {
  const heading = draft.replaces ? `A new version of ${draft.replaces}` : "Add a model";
  return dialog(heading, isOpen, () => (isOpen = false), isOpen && formView(draft));
}

function formView(asked) {
  const { form, source, replaces } = asked, { tasks = [], preprocess = [] } = allChoices().value ?? {};
  const unstated = source === "url" ? "Not stated" : "Read it from the files";
  return form.view(() => submit(asked), {}, [
    !replaces && form.input("id", "Name", { placeholder: "defect-finder" }),
    switcher("Where the model is", SOURCES, source, (chosen) => (asked.source = chosen)),
    source === "file" && chooser(form, "file", "Model files", {
      prompt: "Drop or choose the files", multiple: true,
      hint: "An ONNX file or a checkpoint, with any weights and config files.",
    }),
    source === "hub" && form.input("hub", "Repository", { placeholder: "microsoft/resnet-50" }),
    source === "url" && [
      form.input("url", "Prediction URL", { placeholder: "http://localhost:8080/v2/models/NAME/infer" }),
      form.input("spec.headers", "Authorization header", {
        type: "password", placeholder: "Bearer TOKEN", hint: "Only if the server needs one.",
      }),
    ],
    h("div.pair",
      form.select("spec.preprocess", "Normalisation", [["", unstated], ...preprocess.map((each) => [each, PRESETS[each]])]),
      form.select("spec.task", "Task", [["", unstated], ...tasks.map((each) => [each, capitalised(each)])])),
    h("details", h("summary", "Labels, size and more"), h("div.stack",
      chooser(form, "labels", "Labels", { prompt: "Drop or choose a text or JSON file" }),
      form.input("spec.size", "Input size", { placeholder: "224 × 224", hint: "Height × width, if the model does not say." }),
      form.input("spec", "The rest of the spec", { tag: "textarea", rows: 2, placeholder: '{"resize": "center-crop"}' }))),
    h("details", h("summary", "The same from code"), commands(asked)),
    form.busy && h("p.hint", { role: "status" }, "saliq is trying the model on test images. You can close this and go on."),
    form.footer("Add"),
  ]);
}

function commands(asked) {
  try {
    const { method, path, fields } = requestOf(asked), { id, file, hub, url, labels, spec } = fields;
    if (spec.headers) spec.headers = Object.fromEntries(Object.keys(spec.headers).map((name) => [name, "SECRET"]));
    const source = url || (hub && `hf://${hub}`) || (file?.length === 1 ? file[0] : ".");
    const call = asked.replaces ? "client.models.add_version" : "client.models.add";
    return commandBox({
      curl: curl(path, { flags: method === "PUT" ? ["-X", method] : [], fields }),
      python: python(call, { id: asked.replaces ?? id, source, spec, labels }),
    }, spec.headers && "Put each header's value in the place of SECRET.");
  } catch (error) {
    return h("p.hint", error.message);
  }
}
