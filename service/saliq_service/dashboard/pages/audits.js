// The list of audits, and one audit's way from its images to its findings.

import { go } from "../core/address.js";
import { download, json, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { Fetched } from "../core/fetched.js";
import { me } from "../core/session.js";
import { counted, percent, when } from "../core/words.js";
import { badge, button, empty, iconButton, once, pageHeading, problem } from "../parts/basics.js";
import { icon } from "../parts/icons.js";
import { confirm, tell } from "../parts/overlays.js";
import { Findings } from "./findings.js";

export const heading = "Audits";

const PAGE = 100;
const POLL_MILLISECONDS = 1000;
const STATUSES = {
  explaining: ["Explaining", "info"],
  explained: ["Explained"],
  summarising: ["Summarising", "info"],
  ready: ["Ready", "good"],
  failed: ["Failed", "bad"],
};

/** `shown` is a page of the list, or one audit. `findings` are those of an audit that is ready. */
let shown, skip, findings, polling;

const isBusy = ({ status }) => status === "explaining" || status === "summarising";

export function open({ item, query }) {
  close();
  skip = Number(query.get("skip"));
  findings = null;
  shown = new Fetched(() => json(item ? `/v1/audits/${encodeURIComponent(item)}` : `/v1/audits?skip=${skip}`));
  const poll = () => !shown.loading && shown.value && [shown.value].flat().some(isBusy) && shown.load();
  polling = setInterval(poll, POLL_MILLISECONDS);
}

export const close = () => clearInterval(polling);

export const view = () =>
  h("div.stack.wide", once(shown, (value) => (Array.isArray(value) ? listView(value) : auditView(value))));

const name = ({ images, request, model_version }) =>
  `${counted(images, "image")} on ${request.model}${model_version && !request.model.includes("@") ? `@${model_version}` : ""}`;

const about = ({ id, request, created_at }) => `${request.method} · ${when(created_at)} · ${id.slice(0, 8)}`;

function listView(audits) {
  const howTo = ["An audit explains a whole folder, and looks for what the model relies on. Start one with ",
    h("code", `saliq audit FOLDER --model NAME --server ${location.origin}`)];
  return [
    pageHeading(heading, "What a model relies on, across many images."),
    audits.length ? h("ul.audits.panel", audits.map(entry)) : empty("audit", "No audits yet", howTo),
    h("div.row.apart",
      skip && h("a.button", { href: `#audits?skip=${Math.max(0, skip - PAGE)}` }, "Newer ones"),
      audits.length === PAGE && h("a.button", { href: `#audits?skip=${skip + PAGE}` }, "Older ones")),
  ];
}

function entry(audit) {
  const { id, status, progress, overview } = audit;
  return h("li", { key: id }, h("a", { href: `#audits/${id}` },
    h("span.emblem", icon("audit")),
    h("div", h("strong", name(audit)), h("p.hint", about(audit))),
    h("div.row",
      isBusy(audit) && h("span.quiet.number", percent(progress)),
      overview && [
        overview.shortcuts && badge(counted(overview.shortcuts, "shortcut"), "bad"),
        overview.doubtful && badge(`${overview.doubtful} doubtful`, "warning"),
        overview.failed && badge(`${overview.failed} not explained`, "bad"),
        overview.accuracy !== null && badge(`${percent(overview.accuracy)} right`),
      ],
      badge(...STATUSES[status]))));
}

function auditView(audit) {
  const path = `/v1/audits/${audit.id}`, isReady = audit.status === "ready";
  findings = isReady ? findings ?? new Findings(path) : null;
  const offer = (words, file) => button([icon("download"), words], () =>
    download(`${path}/${file}`, `audit-${audit.id.slice(0, 8)}-${file}`).catch(tellFailure));
  return [
    h("a.back", { href: "#audits" }, icon("back"), "All audits"),
    pageHeading(name(audit), about(audit),
      isReady && [offer("Report", "report.html"), offer("Table", "summary.csv"), offer("Signed summary", "summary.zip")],
      me.value.may_submit && iconButton("erase", "Erase the audit", () => erase(audit, path))),
    isReady ? findings.view(audit) : unready(audit, path),
  ];
}

const tellFailure = (error) => tell(error.message, { failed: true });

function unready(audit, path) {
  const { status, progress, unfinished, error } = audit;
  if (status === "failed") {
    const retry = () => send("POST", `${path}/summary`).then(shown.load, tellFailure);
    return problem({ message: error.detail }, me.value.may_submit && retry);
  }
  if (status === "explained") {
    // Asking for the findings has them made, and a read-only key may do that too.
    const summarise = () => {
      shown.value = { ...audit, status: "summarising", progress: 0 };
      json(`${path}/findings.json`).catch(tellFailure);
    };
    return empty("audit", "Every image is explained",
      "The summary compares the maps and searches for shortcuts, which takes some more model calls.",
      button("Make the summary", summarise, { class: "primary" }));
  }
  const doing = status === "explaining" ? `${counted(unfinished, "image")} still to explain.` : "Making the summary.";
  return h("div.panel.stack",
    h("strong", { role: "status" }, doing),
    h("progress", { "aria-label": "Progress", value: progress }));
}

function erase(audit, path) {
  confirm({
    heading: "Erase this audit?",
    words: `Its findings and the explanations of its ${counted(audit.images, "image")} are removed for good.`,
    action: "Erase",
    async work() {
      await send("DELETE", path);
      tell("Erased the audit.");
      go("#audits");
    },
  });
}
