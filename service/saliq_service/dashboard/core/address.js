// The address says what is on show, so it can be kept, shared and reloaded. It is `#ID` or `#ID,ID`
// for explanations, and otherwise `#PAGE/ITEM?QUERY`.

export function address() {
  const [, page, item, query] = location.hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)$/);
  const ids = [...new Set(page.match(/\b[0-9a-f]{32}\b/g))].slice(0, 2);
  return { page: ids.length ? "explain" : page, ids, item, query: new URLSearchParams(query) };
}

export const linkTo = (page, query) => `#${page}?${new URLSearchParams(query)}`;

export const linkToCards = (ids) => (ids.length ? `#${[...new Set(ids)]}` : "#explain");

export function go(link) {
  if (link !== location.hash) history.pushState(null, "", link);
  dispatchEvent(new Event("hashchange"));
}
