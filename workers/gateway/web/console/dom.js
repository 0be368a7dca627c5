// Pages are built from nodes and never from HTML strings, so titles and queries stay text.

/** `h("a.card.wide", { href, onclick }, "text", node)`. The attributes may be left out. */
export const h = (...parts) => build((tag) => document.createElement(tag), ...parts);

export const svg = (...parts) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), ...parts);

export const $ = (selector) => document.querySelector(selector);

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function build(create, selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, children);
}
