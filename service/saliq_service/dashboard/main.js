// The frame around every page, and the choice of the page by the address.
//
// A page is a module with a `heading` and a `view()`. Its `open(address)` is called whenever the
// address leads to it, and its `close()` when the address leads away.

import { address } from "./core/address.js";
import { key } from "./core/api.js";
import { h, mount, redraw } from "./core/dom.js";
import { me, signOut } from "./core/session.js";
import { addModelDialog } from "./pages/add-model.js";
import * as audits from "./pages/audits.js";
import * as explain from "./pages/explain.js";
import * as history from "./pages/history.js";
import * as models from "./pages/models.js";
import * as signIn from "./pages/sign-in.js";
import { badge, button, iconButton, once } from "./parts/basics.js";
import { overlays } from "./parts/overlays.js";

const TABS = { explain, history, models, audits };
const PAGES = new Map(Object.entries({ ...TABS, "sign-in": signIn }));
const THEME = "saliq-theme";

let page = null;

function navigate() {
  if (!me.value) return;
  const wanted = address();
  let next = PAGES.get(wanted.page) ?? explain;
  if (next === explain && !wanted.ids.length && !me.value.may_submit) next = history;
  if (next !== page) {
    page?.close?.();
    scrollTo(0, 0);
  }
  page = next;
  page.open?.(wanted);
  document.title = `${page.heading} · saliq`;
  redraw();
}

function header() {
  const tab = ([name, each]) => (each !== explain || me.value.may_submit)
    && h("a", { href: `#${name}`, "aria-current": each === page ? "page" : null }, each.heading);
  return h("header.top",
    h("a.brand", { href: "#explain" }, h("img", { src: "/dashboard/style/logo.svg", alt: "" }), "saliq"),
    me.value && h("nav", { "aria-label": "Pages" }, Object.entries(TABS).map(tab)),
    h("div.account",
      h("a.button.plain", { href: "/docs" }, "API"),
      iconButton("theme", "Switch between light and dark", switchTheme),
      me.value && account(me.value)));
}

function account({ name, role }) {
  if (!key.get()) return h("a.button.plain", { href: "#sign-in" }, "Use a key");
  return [h("span.who", name), role === "read-only" && badge("Read only", "info"), button("Sign out", signOut)];
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (dataset.theme = isDark ? "light" : "dark"));
}

function body() {
  if (me.error?.status === 401) return signIn.view();
  if (!me.value) return once(me);
  if (!page) navigate();
  return page.view();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
addEventListener("hashchange", navigate);
mount(() => {
  const content = body();
  return [header(), h("main", { key: page?.heading }, content), addModelDialog(), overlays()];
});
