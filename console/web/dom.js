// Text enters the page only as text nodes and attribute values, so it is never read as HTML.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The page's policy forbids the style attribute, but not the style object.
    if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const pill = (text, tone = "") => html("span", { class: `pill ${tone}` }, text);

export const note = (text) => html("p", { class: "faint" }, text);

export const refusal = (error) => html("p", { class: "banner bad" }, error.message);

/** `columns` maps each heading to its cells' class, as an object or as pairs. The last cell of a short row takes the rest. */
export function table(columns, rows, otherwise) {
  if (rows.length === 0) return note(otherwise);
  const pairs = Array.isArray(columns) ? columns : Object.entries(columns);
  const classes = pairs.map(([, kind]) => kind);
  const cell = (content, at, row) =>
    at === row.length - 1 && row.length < classes.length
      ? html("td", { class: "text", colspan: classes.length - at }, content)
      : html("td", { class: classes[at] }, content);
  const headings = pairs.map(([heading, kind]) =>
    html("th", { class: kind === "number" ? kind : "" }, heading));
  return html("table", {},
    html("thead", {}, html("tr", {}, headings)),
    html("tbody", {}, rows.map((row) => html("tr", {}, row.map(cell)))));
}

function update(element, content) {
  const old = [...element.childNodes];
  if (old.length !== content.length) return element.replaceChildren(...content);
  content.forEach((node, at) => {
    if (node.isEqualNode(old[at])) return;
    const isAlike = node.hasChildNodes() && node.cloneNode().isEqualNode(old[at].cloneNode());
    if (isAlike) update(old[at], [...node.childNodes]);
    else old[at].replaceWith(node);
  });
}

/** Leaves whatever has not changed in place, so that a selection in it lasts. */
export const show = (id, ...content) => update(byId(id), content);
