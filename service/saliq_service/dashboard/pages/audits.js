import { empty } from "../parts/basics.js";
export const heading = "Audits";
export const view = () => empty("audit", "No audits yet", "");
