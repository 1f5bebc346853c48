// Draws the story's state, and draws it again only when it has changed.

let drawn = "";
const opened = [true];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function fill(id, ...children) {
  document.getElementById(id).replaceChildren(...children);
}

function step({ title, text, button, done, ready, number }) {
  const play = async () => {
    await fetch(`steps/${number}`, { method: "POST" });
    await refresh();
  };
  const control = button && !done ? [element("button", { disabled: !ready, onclick: play }, button)] : [];
  return element("li", { className: done ? "done" : "" }, element("b", {}, title), element("p", {}, text), ...control);
}

function chapter({ title, steps }, place) {
  const toggled = (event) => (opened[place] = event.target.open);
  const list = element("ol", {}, ...steps.map(step));
  return element("details", { open: opened[place], ontoggle: toggled }, element("summary", {}, title), list);
}

function counts({ name, before, now }) {
  const latest = element("td", { className: now > before ? "grown" : "" }, now);
  return element("tr", {}, element("th", {}, name), element("td", {}, before), latest);
}

async function refresh() {
  const text = await (await fetch("state")).text();
  if (text === drawn) return;
  drawn = text;
  const state = JSON.parse(text);
  fill("title", state.title);
  fill("intro", state.intro);
  fill("chapters", ...state.chapters.map(chapter));
  fill("writes", `Writes received from Headwater: ${state.writes}`);
  fill("counts", ...state.held.map(counts));
  const label = (name) => element("b", {}, `${name.slice(0, -1)}: `);
  fill("added", ...state.held.flatMap((kind) => kind.new.map((item) => element("li", {}, label(kind.name), item))));
}

for (;;) {
  await refresh().catch(() => fill("intro", "The demo has stopped."));
  await new Promise((resolve) => setTimeout(resolve, 500));
}
