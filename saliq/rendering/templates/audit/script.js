"use strict";
// The page holds every row and every picture. Only the rows that are shown stay in the document,
// and a picture is decoded only when it is shown. Users' text is never read as HTML.

const MOST_PRINTED = 500;
const byId = (id) => document.getElementById(id);
const list = byId("list");
const viewer = byId("viewer");
const step = Number(list.dataset.step);
const rows = [...list.tBodies[0].rows];
const rowsById = new Map(rows.map((row) => [row.id, row]));
const collator = new Intl.Collator(undefined, { numeric: true });
let matching = rows;
let shown = step;
let viewed = null;

// Pictures

const mapOf = (record) => JSON.parse(byId(`map-${record}`).textContent);

/** Give the pictures' frames the usual shape of these rows' images. */
function shapeFrames(part, someRows) {
  const sizes = someRows.map((row) => row.dataset.map && mapOf(row.dataset.map).size);
  const shapes = sizes.filter(Boolean).map(([width, height]) => width / height);
  const usual = shapes.sort((a, b) => a - b)[shapes.length >> 1] ?? 1;
  part.style.setProperty("--shape", Math.min(Math.max(usual, 0.75), 1.8));
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const corners = ([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

/** Draw a record's map into an element, with its expected region and the cues in its row. */
function draw(place, record, row) {
  const map = mapOf(record);
  const paths = {
    region: [...(map.boxes ?? []).map(corners), ...(map.outline ?? [])],
    cue: JSON.parse(row.dataset.cues ?? "[]").map(corners),
  };
  if (!map.picture) {
    place.replaceChildren("The picture is lost.");
    return { region: [], cue: [] };
  }
  const image = Object.assign(new Image(), { src: map.picture, alt: `The map of ${nameOf(row)}` });
  place.replaceChildren(image);
  if (map.size) {
    const marks = svg("svg", { viewBox: `0 0 ${map.size.join(" ")}`, "aria-hidden": "true" });
    for (const [kind, each] of Object.entries(paths)) {
      const d = each.map((path) => `M${path.join("L")}Z`).join("");
      if (d) marks.append(svg("path", { d, class: "edge" }), svg("path", { d, class: kind }));
    }
    place.append(marks);
  }
  return { ...paths, reduced: map.reduced && image };
}

/** A large audit's report has small pictures. In the audit's folder, the full ones lie beside it. */
function sharpen(image, row) {
  const full = new Image();
  full.onload = () => (image.src = full.src);
  full.src = `${row.dataset.folder.split("/").map(encodeURIComponent).join("/")}/overlay.png`;
}

function drawThumbnails(part) {
  for (const link of part.querySelectorAll("a.picture:empty")) {
    if (!link.closest("details:not([open])")) draw(link, link.dataset.map, rowOf(link));
  }
}

// The list of images

const nameOf = (row) => row.cells[0].firstChild.lastChild.textContent;
const rowOf = (link) => rowsById.get(link.hash.slice(1));

function sorted(unsorted, order) {
  if (!order) return unsorted;
  const field = order.replace("-", "");
  const sign = order.startsWith("-") ? -1 : 1;
  const compare = ["name", "label"].includes(field) ? collator.compare : (a, b) => a - b;
  const pairs = unsorted.map((row) => [field === "name" ? nameOf(row) : row.dataset[field], row]);
  const known = pairs.filter(([value]) => value !== undefined);
  known.sort(([a], [b]) => sign * compare(a, b));
  return [...known, ...pairs.filter(([value]) => value === undefined)].map(([, row]) => row);
}

function select() {
  const [filter, label] = [byId("filter").value, byId("label").value];
  const words = byId("search").value.trim().toLowerCase();
  const fits = (row) =>
    (!filter || row.dataset.tags.split(" ").includes(filter)) &&
    (!label || row.dataset.label === label) &&
    (!words || [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(words)));
  matching = sorted(rows.filter(fits), byId("order").value);
  shown = step;
  show(shown, byId("view").value);
}

function show(count, view) {
  const visible = matching.slice(0, count);
  for (const row of visible) {
    const link = row.cells[0].firstChild;
    row.hidden = false;
    if (!link.firstElementChild) {
      link.prepend(Object.assign(document.createElement("span"), { className: "picture" }));
      if (row.dataset.map) draw(link.firstChild, row.dataset.map, row);
    }
  }
  list.className = view;
  list.tBodies[0].replaceChildren(...visible);
  const [some, all] = [visible.length, matching.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = matching.length ? `Showing ${some} of ${all}.` : "No image matches.";
  byId("more").hidden = visible.length === matching.length;
}

// The viewer

function view(row) {
  viewed = row;
  byId("viewer-name").textContent = nameOf(row);
  shapeFrames(viewer, [row]);
  const { map, contrast } = row.dataset;
  const drawn = map ? draw(byId("own").firstChild, map, row) : { region: [], cue: [] };
  if (drawn.reduced && location.protocol === "file:") sharpen(drawn.reduced, row);
  if (contrast) draw(byId("contrast").firstChild, contrast, row);
  byId("own").hidden = !map;
  byId("contrast").hidden = !contrast;
  byId("key-region").hidden = !drawn.region.length;
  byId("key-cue").hidden = !drawn.cue.length;
  const cells = [...row.cells].slice(1).filter((cell) => cell.textContent);
  byId("viewer-facts").replaceChildren(...cells.map(asFact));
  const place = matching.indexOf(row);
  byId("previous").disabled = place < 1;
  byId("next").disabled = place < 0 || place === matching.length - 1;
  if (!viewer.open) viewer.showModal();
}

function asFact(cell) {
  const [fact, title, value] = ["div", "dt", "dd"].map((tag) => document.createElement(tag));
  title.textContent = list.tHead.rows[0].cells[cell.cellIndex].textContent;
  value.append(...cell.cloneNode(true).childNodes);
  fact.className = cell.className;
  fact.append(title, value);
  return fact;
}

function move(by) {
  const place = matching.indexOf(viewed);
  if (place >= 0 && matching[place + by]) view(matching[place + by]);
}

// Events

document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && rowOf(link) && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    view(rowOf(link));
  } else if (link?.hash === "#images" && (link.dataset.filter || link.dataset.label)) {
    byId("filter").value = link.dataset.filter ?? "";
    byId("label").value = link.dataset.label ?? "";
    byId("search").value = "";
    select();
  }
});
document.addEventListener("toggle", (event) => drawThumbnails(event.target), true);
byId("controls").addEventListener("input", select);
byId("more").addEventListener("click", () => show((shown += 2 * step), byId("view").value));
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
byId("close").addEventListener("click", () => viewer.close());
viewer.addEventListener("click", (event) => {
  const { left, right, top, bottom } = viewer.getBoundingClientRect();
  const outside = event.x < left || event.x > right || event.y < top || event.y > bottom;
  if (event.target === viewer && outside) viewer.close();
});
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (viewer.open && by) move(by);
});
addEventListener("beforeprint", () => show(MOST_PRINTED, "table"));
addEventListener("afterprint", () => show(shown, byId("view").value));

shapeFrames(document.body, rows.slice(0, step));
select();
drawThumbnails(document);
if (rowOf(location)) view(rowOf(location));
