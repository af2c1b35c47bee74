"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function onClick(selector, act) {
  for (const element of all(selector)) element.addEventListener("click", () => act(element));
}

// An empty name shows every method.
function showMethod(group, name) {
  const panels = all(".panel", group);
  for (const panel of panels) panel.hidden = name !== "" && panel.dataset.method !== name;
  for (const button of all(".switch button", group)) button.ariaPressed = String(button.value === name);
}

// What the reader has chosen goes into the browser's history, so that Back and reload keep it.
const view = { method: null, open: [], sorted: {}, scrolled: {}, ...history.state };
function remember() {
  view.open = all("details[open]").map((folded) => folded.id);
  view.scrolled = Object.fromEntries(all("table").map((table) => [table.id, table.parentElement.scrollTop]));
  history.replaceState(view, "");
}

onClick(".switch button", (button) => {
  // The choice holds for the whole page. Panels above change height, so hold this one still.
  const group = button.closest(".switched");
  const before = group.getBoundingClientRect().top;
  view.method = button.value;
  for (const each of all(".switched")) showMethod(each, button.value);
  window.scrollBy(0, group.getBoundingClientRect().top - before);
  if (group.getBoundingClientRect().bottom < 200) group.scrollIntoView();
});

// On a phone each row becomes a card, whose cells carry their column's name.
for (const table of all("table")) {
  const names = all("th", table).map((header) => header.textContent);
  for (const cell of all("td", table)) cell.dataset.label = names[cell.cellIndex];
}

function sortBy(header, ascending) {
  const table = header.closest("table");
  const body = table.tBodies[0];
  const numeric = header.classList.contains("number");
  view.sorted[table.id] = [header.cellIndex, ascending];
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";
  const sign = ascending ? 1 : -1;
  const rows = [...body.rows].sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[header.cellIndex]);
    if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a, b].map((cell) => Number(cell.dataset.value));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y); // n/a stays last
  });
  body.append(...rows);
}

onClick("th button", (button) => {
  const header = button.parentElement;
  sortBy(header, header.ariaSort ? header.ariaSort === "descending" : !header.classList.contains("number"));
});

// The page may have been drawn again since, so whatever it no longer has is passed over.
for (const group of all(".switched")) {
  const offered = all(".switch button", group).some((button) => button.value === view.method);
  showMethod(group, offered ? view.method : group.dataset.first);
}
for (const folded of all("details")) folded.open = view.open.includes(folded.id);
for (const table of all("table")) {
  const [column, ascending] = view.sorted[table.id] ?? [];
  const header = all("th", table)[column];
  if (header) sortBy(header, ascending);
  table.parentElement.scrollTop = view.scrolled[table.id] ?? 0;
}
addEventListener("click", remember);
addEventListener("hashchange", remember);
// A list opens only after its click has been handled.
onClick("summary", () => setTimeout(remember));

onClick(".save", (button) => {
  const figure = button.closest("figure");
  const drawing = new XMLSerializer().serializeToString(figure.querySelector("svg"));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([drawing], { type: "image/svg+xml" }));
  link.download = button.value;
  link.click();
});

onClick(".select", (button) => getSelection().selectAllChildren(button.nextElementSibling));

function markSection() {
  const current = all("section").findLast((section) => section.getBoundingClientRect().top < 160);
  for (const link of all("nav a")) link.ariaCurrent = link.hash === "#" + current?.id ? "true" : null;
}
addEventListener("scroll", markSection, { passive: true });
markSection();

addEventListener("beforeprint", () => all("details:not(.unprinted)").forEach((folded) => (folded.open = true)));
