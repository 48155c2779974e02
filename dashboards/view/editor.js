// A text box with line numbers. An edit is kept in the tab's own storage, so it outlives a reload.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function build({ label, rows, file_name }) {
  const button = (text) => element("button", { className: "button", type: "button" }, text);
  const parts = {
    box: element("textarea", { ariaLabel: label, rows, wrap: "off", spellcheck: false }),
    numbers: element("div", { className: "line-numbers", ariaHidden: "true" }),
    undo: button("Undo my edit"),
    save: button(`Download ${file_name}`),
  };
  const name = element("span", { className: "grow" }, label);
  const head = element("div", { className: "row" }, name, parts.undo, file_name ? parts.save : "");
  const body = element("div", { className: "editor" }, element("div", {}, parts.numbers), parts.box);
  return Object.assign(element("main", { className: "stack tight" }, head, body), { parts });
}

export default function ({ data, parentElement, setStateValue }) {
  const isNew = !parentElement.querySelector("main");
  const root = parentElement.querySelector("main") ?? parentElement.appendChild(build(data));
  const { box, numbers, undo, save } = root.parts;

  const show = () => {
    const line = (_, at) => element("div", { className: at + 1 === data.bad_line ? "bad" : "" }, at + 1);
    numbers.replaceChildren(...box.value.split("\n").map(line));
    undo.disabled = box.value === data.start;
  };
  const send = () => box.value !== root.sent && setStateValue("text", (root.sent = box.value));
  box.oninput = () => {
    show();
    if (box.value === data.start) sessionStorage.removeItem(data.key);
    else sessionStorage.setItem(data.key, box.value);
  };
  box.onchange = send;
  box.onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && send();
  box.onscroll = () => (numbers.style.translate = `0 ${-box.scrollTop}px`);
  save.onclick = () => download(data.file_name, box.value);
  undo.onclick = () => {
    box.value = data.start;
    box.oninput();
    send();
  };

  if (isNew) {
    box.value = sessionStorage.getItem(data.key) ?? data.start;
    root.sent = data.text;
    send();
  }
  show();
  const shownLine = data.bad_line ?? (isNew && data.from_line);
  if (shownLine && shownLine !== root.shownLine) {
    box.scrollTop = (numbers.children[shownLine - 1]?.offsetTop ?? 0) - box.clientHeight / 2;
  }
  root.shownLine = shownLine;
}
