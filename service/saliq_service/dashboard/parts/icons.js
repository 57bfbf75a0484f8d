// Line icons on a grid of 24 × 24.

import { h } from "../core/dom.js";

const CIRCLE = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0Z";
const PATHS = {
  audit: "M9 4H6v17h12V4h-3M9 3h6v3H9ZM9 13.5l2 2 4-4.5",
  back: "M19 12H5M11 6l-6 6 6 6",
  bad: `${CIRCLE}M9.5 9.5l5 5M14.5 9.5l-5 5`,
  close: "M6 6l12 12M18 6 6 18",
  compare: "M3 5h7.5v14H3ZM13.5 5H21v14h-7.5Z",
  copy: "M9 9h11v11H9ZM15 5.5V4H4v11h1.5",
  done: "M5 12.5l4.5 4.5L19 7.5",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  erase: "M4 7h16M9.5 7V4h5v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  good: `${CIRCLE}M8.5 12.3l2.4 2.4 4.6-5`,
  history: `${CIRCLE}M12 7v5l3.5 2`,
  image: "M3 5h18v14H3ZM3 16l5-5 5 5 3-3 5 5M15.5 9.2v.1",
  info: `${CIRCLE}M12 11v5.5M12 7.8v.1`,
  model: "M12 3l8 4.5v9L12 21l-8-4.5v-9ZM4 7.5l8 4.5 8-4.5M12 12v9",
  plus: "M12 5v14M5 12h14",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0ZM15.5 15.5 20 20",
  sliders: "M4 8h9M17 8h3M4 16h3M11 16h9M13 5.5h4v5h-4ZM7 13.5h4v5H7Z",
  theme: `${CIRCLE}M12 3v18M12 8l4-4M12 13l7-7M12 18l8.5-8.5`,
  upload: "M12 16V5M7.5 9 12 4.5 16.5 9M5 20h14",
  warning: "M12 4l9.5 16h-19ZM12 10.5v4M12 17.2v.1",
};

export const icon = (name) => h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
