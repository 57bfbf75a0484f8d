// The page is a function of its state. A view describes elements with `h`, and `redraw` makes the
// document match. Strings only ever become text nodes, so users' text cannot turn into markup.

const SVG_TAGS = new Set(["svg", "path"]);
const LIVE_PROPERTIES = new Set(["value", "checked", "selected"]);

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/**
 * Describes an element, as in `h("a.button", { href }, "Open")`. The props may be left out.
 * Children may be nested in arrays, and falsy ones are skipped.
 *
 * Props are attributes, except for these: `on…` is a handler, after which the page is redrawn;
 * `style` is an object of CSS properties; `key` identifies an element in a list that changes; and
 * `drawn` is called with the element after each redraw.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = children[0]?.constructor === Object ? children.shift() : {};
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return new Description(tag, { ...props, class: names || null }, children);
}

const lastProps = new WeakMap();
const lastChildren = new WeakMap();

/** Names each child by its place, so that it keeps its node, and so its focus, across redraws. */
function* named(children, path = "") {
  for (const [place, child] of children.entries()) {
    if (Array.isArray(child)) yield* named(child, `${path}${place}.`);
    else if (child instanceof Description) yield [`${path}${child.props.key ?? place} ${child.tag}`, child];
    else if (child) yield [`${path}${place}`, String(child)];
  }
}

function render(parent, children) {
  const wanted = new Map(named(children));
  const old = lastChildren.get(parent) ?? new Map();
  const nodes = new Map();
  for (const [name, node] of old) if (!wanted.has(name)) node.remove();
  let next = parent.firstChild;
  for (const [name, child] of wanted) {
    const node = old.get(name) ?? create(child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Description) update(node, child);
    else if (node.data !== child) node.data = child;
    nodes.set(name, node);
  }
  lastChildren.set(parent, nodes);
}

function create({ tag }) {
  if (!tag) return new Text();
  return SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

function update(node, { props: { key, drawn, ...props }, children }) {
  const old = lastProps.get(node) ?? {};
  for (const name of Object.keys({ ...old, ...props })) {
    if (props[name] !== old[name]) set(node, name, props[name]);
  }
  lastProps.set(node, props);
  render(node, children);
  drawn?.(node);
}

function set(node, name, value) {
  if (name.startsWith("on")) {
    node[name] = value && ((event) => {
      value(event);
      redraw();
    });
  } else if (name === "style") {
    node.style.cssText = "";
    for (const [property, setting] of Object.entries(value ?? {})) node.style.setProperty(property, setting);
  } else if (value == null || (value === false && !name.startsWith("aria-") && !LIVE_PROPERTIES.has(name))) {
    node.removeAttribute(name);
  } else if (LIVE_PROPERTIES.has(name)) {
    node[name] = value;
  } else {
    node.setAttribute(name, value);
  }
}

let view, due = false, afterwards = [];

export function mount(wholePage) {
  view = wholePage;
  redraw();
}

/** Brings the document up to date, once for any number of changes. It then calls `then`. */
export function redraw(then) {
  if (then) afterwards.push(then);
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    render(document.body, view());
    for (const work of afterwards.splice(0)) work();
  });
}

/** Gives an element the focus, and scrolls to it. That matters on a phone, where it may be far off. */
export function reveal(node, block = "center") {
  node?.focus({ preventScroll: true });
  node?.scrollIntoView({ block });
}
