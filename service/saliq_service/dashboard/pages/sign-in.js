// The page that asks for an API key.

import { h } from "../core/dom.js";
import { Form } from "../core/form.js";
import { me, notice, signIn } from "../core/session.js";
import { callout } from "../parts/basics.js";

export const heading = "Sign in";

const form = new Form("sign-in", { key: "" });

export function view() {
  const hint = ["It stays in this tab. On the server, ", h("code", "saliq keys add NAME"), " makes one."];
  const why = me.value ? "This service also works without a key." : "This service needs an API key.";
  return form.view(({ key }) => signIn(key.trim()), { class: "panel" }, [
    h("img", { src: "/dashboard/style/logo.svg", alt: "", width: 44, height: 44 }),
    h("div", h("h1", "Sign in to saliq"), h("p.quiet", why)),
    notice && h("div", { role: "alert" }, callout("warning", "You were signed out.", notice)),
    form.input("key", "API key", { type: "password", autofocus: true, hint }),
    form.footer("Sign in"),
  ]);
}
