// Builds the nodes of nodes.py. Strings become text nodes: nothing here parses markup.

function build(node) {
  if (typeof node === "string") return document.createTextNode(node);
  const [tag, attributes, children] = node;
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) element.append(build(child));
  return element;
}

// The address is the whole state of a page, and Streamlit redraws when history moves.
function go(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("copy" in link.dataset && navigator.clipboard) {
    navigator.clipboard.writeText(link.href).then(() => (link.textContent = "Copied"));
  } else {
    go(link.href);
  }
}

function scrub({ target }) {
  go(target.dataset.address.replace(/\d+$/, target.dataset.stops.split(" ")[target.value]));
}

// A pane keeps its place for as long as it shows the same thing, which its data-pane names.
function replace(root, tree) {
  const panes = () => [...root.querySelectorAll("[data-pane]")];
  const scrolled = new Map(panes().map((pane) => [pane.dataset.pane, pane.scrollTop]));
  root.replaceChildren(build(JSON.parse(tree)));
  for (const pane of panes()) {
    const start = "fromEnd" in pane.dataset ? pane.scrollHeight : 0;
    pane.scrollTop = scrolled.get(pane.dataset.pane) ?? start;
    const current = pane.querySelector("[aria-current]");
    const top = current ? current.offsetTop - pane.scrollTop : 0;
    if (top < 0 || top + current?.offsetHeight > pane.clientHeight) {
      pane.scrollTop = current.offsetTop - pane.clientHeight / 2;
    }
  }
}

export default function ({ data, parentElement }) {
  const root =
    parentElement.querySelector("main") ?? parentElement.appendChild(build(["main", {}, []]));
  root.onclick = follow;
  root.onchange = scrub;
  if (root.tree !== data.tree) replace(root, (root.tree = data.tree));

  root.stopListening?.();
  const press = (event) => {
    const typing = event.composedPath()[0].matches("input, textarea");
    if (typing || event.altKey || event.ctrlKey || event.metaKey) return;
    root.querySelector(`a[aria-keyshortcuts="${CSS.escape(event.key)}"]`)?.click();
  };
  addEventListener("keydown", press);
  return (root.stopListening = () => removeEventListener("keydown", press));
}
