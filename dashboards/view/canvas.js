// Draws the nodes of nodes.py. Strings become text nodes: nothing here parses markup.
// A redraw changes only what differs, so scroll positions, open folds and typed text stay.

function create(node) {
  return typeof node === "string" ? document.createTextNode("") : document.createElement(node[0]);
}

// A node is the same as before if its data-key is, or else its tag, class and rank among siblings.
function identities(nodes) {
  const seen = new Map();
  return nodes.map((node) => {
    const [tag, attributes] = typeof node === "string" ? ["text", {}] : node;
    const kind = `${tag} ${attributes["data-key"] ?? attributes.class}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return `${kind} ${seen.get(kind)}`;
  });
}

function updateChildren(parent, nodes) {
  const before = parent.drawnChildren ?? new Map();
  const names = identities(nodes);
  const after = new Map(names.map((name, at) => [name, before.get(name) ?? create(nodes[at])]));
  for (const [name, child] of before) if (!after.has(name)) child.remove();
  let next = parent.firstChild;
  [...after.values()].forEach((child, at) => {
    update(child, nodes[at]);
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  });
  parent.drawnChildren = after;
}

function update(element, node) {
  if (typeof node === "string") {
    if (element.data !== node) element.data = node;
    return;
  }
  const [, attributes, children] = node;
  const before = element.drawnAttributes ?? {};
  for (const name in before) if (!(name in attributes)) element.removeAttribute(name);
  for (const [name, value] of Object.entries(attributes)) {
    if (before[name] !== value) element.setAttribute(name, value);
  }
  if (element.type === "range" && before.value !== attributes.value) element.value = attributes.value;
  element.drawnAttributes = attributes;
  updateChildren(element, children);
}

// Scrolls every box between an element and its pane, and never the page.
function reveal(element, pane) {
  for (let box = element.parentElement; pane.contains(box); box = box.parentElement) {
    if (box.tagName === "DETAILS") box.open = true;
    const inner = element.getBoundingClientRect();
    const outer = box.getBoundingClientRect();
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      box.scrollTop += inner.top - outer.top - box.clientHeight / 3;
    }
  }
}

// A pane moves by itself only when it is new, has another current row, or was left at its end.
function placePane(pane, wasAtEnd) {
  const current = pane.querySelector("[aria-current]");
  const mark = pane.querySelector("mark");
  if (!pane.placed) {
    if ("fromEnd" in pane.dataset) pane.scrollTop = pane.scrollHeight;
    if (mark) reveal(mark, pane);
  }
  if (current && current !== pane.current) reveal(current, pane);
  else if (wasAtEnd && "grows" in pane.dataset) pane.scrollTop = pane.scrollHeight;
  Object.assign(pane, { placed: true, current });
}

function redraw(root, tree) {
  const isAtEnd = (pane) => pane.scrollTop + pane.clientHeight >= pane.scrollHeight - 2;
  const atEnd = [...root.querySelectorAll(".pane")].filter(isAtEnd);
  // What is steady keeps the height that it had, so nothing below it moves.
  for (const box of root.querySelectorAll("[data-steady]")) {
    const { height } = box.getBoundingClientRect();
    if (height) box.style.height = `${height}px`;
  }
  updateChildren(root, [JSON.parse(tree)]);
  for (const pane of root.querySelectorAll(".pane")) placePane(pane, atEnd.includes(pane));
}

// The address is the whole state of a page, and Streamlit redraws when history moves.
function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

function follow(link) {
  if ("copy" in link.dataset && navigator.clipboard) {
    navigator.clipboard.writeText(link.href).then(() => link.classList.add("copied"));
  } else {
    go(link.href);
  }
}

// An element with stops leads to its data-address, with one of them for the number at its end.
function goToStop({ dataset }, stop) {
  if (stop !== undefined) go(dataset.address.replace(/\d+$/, stop));
}

// The page lags behind quick presses, so a key counts from the address and not from the page.
function pressKey(control) {
  const { address, stops, at, direction } = control.dataset;
  const [name, value] = [...new URL(address, location).searchParams].pop();
  const [prefix, asked] = [value.replace(/\d+$/, ""), new URLSearchParams(location.search).get(name)];
  const [drawnFor, drawnAt] = at.split(" ").map(Number);
  const number = asked?.startsWith(prefix) ? Number(asked.slice(prefix.length)) : drawnFor;
  const here = number === drawnFor ? drawnAt : number;
  const all = stops.split(" ").filter(Boolean).map(Number);
  goToStop(control, direction === "back" ? all.findLast((s) => s < here) : all.find((s) => s > here));
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root =
    parentElement.querySelector("main") ?? parentElement.appendChild(document.createElement("main"));
  root.onclick = (event) => {
    const [link, button] = ["a[href]", "button[value]"].map((each) => event.target.closest(each));
    if (button) {
      setTriggerValue("action", Object.fromEntries([...new FormData(button.form), ["action", button.value]]));
    } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      follow(link);
    }
  };
  root.onsubmit = (event) => event.preventDefault();
  root.onchange = ({ target }) => {
    if (target.type === "range") goToStop(target, target.dataset.stops.split(" ")[target.value]);
  };
  if (root.tree !== data.tree) redraw(root, (root.tree = data.tree));

  root.listeners?.abort();
  const { signal } = (root.listeners = new AbortController());
  const press = (event) => {
    const typing = event.composedPath()[0].matches("input, textarea");
    if (typing || event.altKey || event.ctrlKey || event.metaKey) return;
    const control = root.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (control) pressKey(control);
  };
  const loosen = () => root.querySelectorAll("[data-steady]").forEach((box) => (box.style.height = ""));
  addEventListener("keydown", press, { signal });
  addEventListener("resize", loosen, { signal });
  return () => root.listeners.abort();
}
