// The server holds the form and draws each view. This sends it changes, and shows what comes back.
"use strict";

const POLL_MS = 400;
const [dialog, notice] = ["browse", "notice"].map((id) => document.getElementById(id));
let queue = Promise.resolve(); // changes reach the server in order, and before any button's action
let edits = 0, asked = 0, timer, typing = null;

function say(text) {
  notice.textContent = text;
  notice.hidden = !text;
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("fbnclass is not answering. If it was stopped, start it again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function later(work) {
  queue = queue.then(work).catch((error) => say(error.message));
}

function post(message, keepalive = false) {
  return request(document.body.dataset.act, { method: "POST", body: JSON.stringify(message), keepalive });
}

function send(message) {
  edits++;
  view().ariaBusy = "true";
  say("");
  later(async () => {
    try {
      const { go } = await (await post(message)).json();
      if (message.do === "quit") return farewell();
      if (go) return location.assign(go);
    } catch (error) {
      say(error.message);
    }
    refresh();
  });
}

function farewell() {
  asked++;
  clearTimeout(timer);
  document.body.className = "closed";
  document.body.textContent = "fbnclass has stopped. You can close this tab.";
}

const view = () => document.getElementById("view");

async function refresh() {
  const [mine, editsThen] = [++asked, edits];
  clearTimeout(timer);
  try {
    const html = await (await request(view().dataset.view ?? document.body.dataset.view)).text();
    if (mine !== asked || editsThen !== edits) return; // a newer view is on its way
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("view");
    const [watching, hadProblem] = [view().hasChildNodes(), document.getElementById("problem")];
    if (watching && fresh.dataset.then) return location.assign(fresh.dataset.then);
    update(view(), fresh);
    if (!hadProblem) document.getElementById("problem")?.scrollIntoView({ block: "nearest" });
    if (view().ariaBusy === "true" || "watching" in fresh.dataset) timer = setTimeout(refresh, POLL_MS);
  } catch (error) {
    if (mine === asked) say(error.message);
  }
}

// In place, so that the focus, the scrolling, open sections and half-typed text all stay.
function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const { value, checked } = fresh;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const alike = (node) => node?.nodeName === child.nodeName && node.id === child.id;
    let twin = next;
    while (child.id && twin && !alike(twin)) twin = twin.nextSibling;
    if (!alike(twin)) {
      old.insertBefore(child, next);
      continue;
    }
    while (next !== twin) next = dropped(next);
    next = twin.nextSibling;
    update(twin, child);
  }
  while (next) next = dropped(next);
  if (old.name && old !== typing && old.matches("input, select, textarea")) {
    if (old.value !== value) old.value = value;
    old.checked = checked;
  }
}

function dropped(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function changeIn(field) {
  const values = { [field.dataset.field]: [] };
  for (const input of field.querySelectorAll("[name]")) {
    if (input.checked || !["checkbox", "radio"].includes(input.type)) {
      (values[input.name] ??= []).push(input.value);
    }
  }
  return { [field.dataset.post ?? "change"]: values };
}

function lookIn(folder) {
  later(() => location.assign(`${document.body.dataset.results}&show=${encodeURIComponent(folder)}`));
}

document.addEventListener("input", ({ target }) => (typing = target));

document.addEventListener("change", async ({ target }) => {
  typing = null;
  const field = target.closest("[data-field]");
  if (field) send(changeIn(field));
  else if ("look" in target.dataset) lookIn(target.value);
  else if (target.dataset.do) {
    const { do: action, about } = target.dataset;
    send({ do: action, value: about ? `${about}\n${target.value}` : target.value });
    if (target.matches("select")) target.value = ""; // a menu of actions
  } else if ("load" in target.dataset && target.files.length) {
    send({ do: "load", value: await target.files[0].text() });
    target.value = "";
  }
});

addEventListener("pagehide", () => {
  const field = typing?.closest("[data-field]");
  if (field) post(changeIn(field), true);
});

const BUTTONS = {
  do({ dataset, value }) {
    if (dataset.confirm && !confirm(dataset.confirm)) return;
    const source = document.getElementById(dataset.source);
    send({ do: dataset.do, value: source ? source.value : value });
  },
  browse({ dataset }) {
    later(async () => {
      const html = await (await request(dataset.browse)).text();
      const before = dialog.open && dialog.querySelector(".entries").dataset.folder;
      dialog.innerHTML = html;
      if (!dialog.open) dialog.showModal();
      // After going up, the folder that was left. Otherwise the first one.
      const left = entries().find((entry) => entry.matches(".folder") && entry.value === before);
      const first = entries().find((entry) => !entry.matches(".up"));
      focusEntry(left ?? first ?? entries()[0]);
      if (!left && !first) dialog.querySelector("footer button:last-child").focus();
    });
  },
  choose({ dataset, value }) {
    dialog.close();
    const name = dataset.choose;
    if (name === "results") return lookIn(value);
    const kept = "add" in dataset ? changeIn(document.getElementById(`field-${name}`)).change[name] : [];
    send({ change: { [name]: [...kept, value] } });
  },
  close: () => dialog.close(),
  copy(button) {
    later(async () => {
      await refresh();
      const text = document.getElementById(button.dataset.copy);
      getSelection().selectAllChildren(text);
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    });
  },
  save({ dataset }) {
    later(async () => {
      await request(dataset.save); // a refusal is then shown here, not as a page of its own
      Object.assign(document.createElement("a"), { href: dataset.save, download: "" }).click();
    });
  },
};

const entries = () => [...dialog.querySelectorAll(".entries button:enabled")];

// The list is one stop for Tab, so that the buttons below it are never far away.
function focusEntry(entry) {
  if (!entry) return;
  for (const each of entries()) each.tabIndex = each === entry ? 0 : -1;
  entry.focus();
}

dialog.addEventListener("keydown", (event) => {
  if (event.key === "Backspace") return dialog.querySelector(".up")?.click();
  const all = entries();
  const place = all.indexOf(event.target);
  if (place < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
  const moves = { ArrowDown: all[place + 1], ArrowUp: all[place - 1], Home: all[0], End: all.at(-1) };
  const onward = [...all.slice(place + 1), ...all.slice(0, place)];
  const startsWithKey = (entry) => entry.textContent.trim().toLowerCase().startsWith(event.key.toLowerCase());
  const next = moves[event.key] ?? (event.key.length === 1 && onward.find(startsWithKey));
  if (next || event.key in moves) event.preventDefault();
  focusEntry(next);
});

// The second click of a double click would land on whatever the first one brought up.
let clickedInDialog = false;
for (const type of ["mousedown", "click"]) {
  document.addEventListener(type, (event) => {
    if (event.detail < 2) clickedInDialog = dialog.contains(event.target);
    else if (clickedInDialog) {
      event.preventDefault();
      event.stopPropagation();
    }
  }, { capture: true });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const link = event.target.closest("a:not([target], [download])");
  if (button) {
    BUTTONS[Object.keys(BUTTONS).find((name) => name in button.dataset)](button);
  } else if (link && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    later(() => location.assign(link.href));
  }
});

// Another tab may have changed the form, or started a run.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && view()) later(refresh);
});
refresh();
