// What the service offers: its models, and the values that some fields take.

import { json } from "./api.js";
import { Fetched } from "./fetched.js";

let models, choices;

export const allModels = () => (models ??= new Fetched(async () => (await json("/v1/models")).items));

/** Its value has the `methods`, the `tasks` and the presets for `preprocess`. */
export const allChoices = () => (choices ??= new Fetched(async () => {
  const { schemas } = (await json("/openapi.json")).components;
  const { task, preprocess } = schemas.ModelSpecIn.properties;
  return {
    methods: schemas.ExplanationRequestForm.properties.method.enum,
    tasks: task.enum,
    preprocess: preprocess.anyOf.flatMap((each) => each.enum ?? []),
  };
}));

/** `name` is an id, or `ID@N` for one version. */
export const modelPath = (name) => `/v1/models/${encodeURIComponent(name)}`;
