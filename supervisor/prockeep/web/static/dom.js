// Building elements. Strings only ever become text nodes, so a job's output cannot become markup.

const SVG = new Set(["svg", "polyline", "polygon"]);

export function h(tag, attributes = {}, ...children) {
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value || value === 0) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// Changes only what differs, so that focus, selection and a click under way survive each refresh.
// Listeners are not carried over: elements that have any are made once, outside `fill`.
export function fill(parent, ...children) {
  const fresh = document.createDocumentFragment();
  fresh.append(...present(children));
  patch(parent, [...fresh.childNodes]);
}

function patch(parent, nodes) {
  const kept = [...parent.childNodes];
  const wanted = new Set(nodes.map(identity));
  const old = kept.filter((node) => wanted.has(identity(node)) || node.remove());
  let at = 0;
  for (const node of nodes) {
    const current = old[at];
    if (current && identity(current) === identity(node)) {
      update(current, node);
      at += 1;
    } else {
      parent.insertBefore(node, current ?? null);
    }
  }
  old.slice(at).forEach((node) => node.remove());
}

function identity(node) {
  return `${node.nodeName} ${node.dataset?.key ?? ""}`;
}

function update(current, node) {
  if (current.isEqualNode(node)) return;
  if (node.nodeType === Node.TEXT_NODE) {
    current.data = node.data;
    return;
  }
  for (const name of current.getAttributeNames()) if (!node.hasAttribute(name)) current.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (name === "style") current.style.cssText = value;
    else current.setAttribute(name, value);
  }
  patch(current, [...node.childNodes]);
}
