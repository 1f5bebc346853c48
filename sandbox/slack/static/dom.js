// Builds and updates elements. Strings always become text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function el(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value === true) node.setAttribute(key, "");
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const isWebAddress = (url) => /^(https?:\/\/|mailto:)/i.test(url ?? "");

export function link(url, ...label) {
  if (!isWebAddress(url)) return el("span", {}, label);
  return el("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, label);
}

const keys = new WeakMap();

// Gives `parent` one child per item. A child whose key is unchanged stays where it is,
// and so keeps its focus, its typed text and its open menu.
export function sync(parent, items, keyOf, build, refresh = () => {}) {
  const seen = new Map();
  const wanted = items.map((item) => {
    const key = keyOf(item);
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return `${seen.get(key)} ${key}`;
  });
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.includes(keys.get(child))) kept.set(keys.get(child), child);
    else child.remove();
  }
  items.forEach((item, index) => {
    const child = kept.get(wanted[index]) ?? build(item);
    keys.set(child, wanted[index]);
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
    refresh(child, item);
  });
}
