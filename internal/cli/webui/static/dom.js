// Building and updating elements. Every string becomes a text node here, so nothing is ever parsed as markup.

const hidden = /([\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;
const named = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escapeCharacter(character) {
  const hex = character.codePointAt(0).toString(16);
  return named[character] ?? (hex.length > 4 ? "\\U" + hex.padStart(8, "0") : "\\u" + hex.padStart(4, "0"));
}

// Controls, bidi marks and invisible characters are escaped, as cainctl prints them.
function sanitize(text) {
  return text.split(hidden).map((part, i) => (i % 2 ? h("span.escape", escapeCharacter(part)) : part)).filter(Boolean);
}

const absent = (value) => value === undefined || value === null || value === false || value === "";

function fill(element, classes, children) {
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (!absent(value)) element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (!absent(child)) element.append(...(child instanceof Node ? [child] : sanitize(String(child))));
  }
  return element;
}

// h("a.quiet", {href}, "text") makes an element. The attributes may be left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, children);
}

export function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

// patch gives parent these children, but keeps the nodes that are already there, and so the focus,
// the selection and the scroll position. Siblings that come and go need a data-key.
export function patch(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, h("div", children));
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

function byKey(parent) {
  const nodes = new Map(), counts = new Map();
  for (const node of parent.childNodes) {
    const kind = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    nodes.set(`${counts.get(kind)} ${kind}`, node);
  }
  return nodes;
}

function patchChildren(parent, model) {
  const present = byKey(parent), wanted = byKey(model);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key) ?? fresh;
    if (node !== fresh) patchNode(node, fresh);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patchNode(node, model) {
  if (node.isEqualNode(model)) return;
  if (node.nodeType === Node.TEXT_NODE) {
    node.data = model.data;
    return;
  }
  if (node.matches("details")) model.open = node.open; // the reader may have changed it
  const value = model.value;
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  patchChildren(node, model);
  if (node.matches("input, select") && node !== document.activeElement) node.value = value;
}
