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

function replace(root, tree) {
  const scrolled = root.querySelector("[data-keep-scroll]")?.scrollTop;
  root.replaceChildren(build(JSON.parse(tree)));
  const list = root.querySelector("[data-keep-scroll]");
  const current = list?.querySelector("[aria-current]");
  if (!current) return;
  list.scrollTop = scrolled ?? 0;
  const top = current.offsetTop - list.scrollTop;
  if (top < 0 || top + current.offsetHeight > list.clientHeight) {
    list.scrollTop = current.offsetTop - list.clientHeight / 2;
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
