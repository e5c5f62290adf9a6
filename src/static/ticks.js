// Ticked rows, which outlast paging and sorting, and the bar that says how many there are.

// By the name of the boxes: the filters that they were ticked under, and their values.
const ticked = new Map();

function filtersOf(table) {
  const prefix = `${table.closest("section").id}_`;
  const own = [...new URLSearchParams(location.search)].filter(([key]) => key.startsWith(prefix));
  return String(own.filter(([key]) => !/_(page|sort|column)$/.test(key)).sort());
}

const boxesOf = (table) => [...table.querySelectorAll("tbody [type=checkbox]")];

function valuesOf(table, name) {
  const filters = filtersOf(table);
  if (ticked.get(name)?.filters !== filters) ticked.set(name, { filters, values: new Set() });
  return ticked.get(name).values;
}

function countTicks(table, { areNew }) {
  const boxes = boxesOf(table);
  if (!boxes.length) return;
  const { form, name } = boxes[0];
  const values = valuesOf(table, name);
  for (const box of boxes) {
    if (areNew && values.has(box.value)) box.checked = true;
    if (box.checked) values.add(box.value);
    else values.delete(box.value);
  }

  form.querySelectorAll("[data-off-page]").forEach((box) => box.remove());
  for (const value of values) {
    if (boxes.some((box) => box.value === value)) continue;
    const hidden = Object.assign(document.createElement("input"), { type: "hidden", name, value });
    hidden.dataset.offPage = "";
    form.append(hidden);
  }

  const everyRow = form.elements.namedItem("all");
  if (everyRow && values.size) everyRow.checked = false;
  form.querySelector("[data-none]").hidden = values.size > 0;
  form.querySelector("[data-some]").hidden = values.size === 0;
  form.querySelector("[data-some]").textContent = `${values.size} ticked`;
}

const countAll = () =>
  document.querySelectorAll("table[data-ticks]").forEach((one) => countTicks(one, { areNew: true }));

on("change", "table[data-ticks]", (table, { target }) => {
  if (target.matches("[data-tick-page]")) {
    boxesOf(table).forEach((box) => (box.checked = target.checked));
  }
  countTicks(table, { areNew: false });
});
on("change", "#triage [name=all]", () => {
  const table = document.querySelector("table[data-ticks]");
  ticked.clear();
  table.querySelectorAll("[type=checkbox]").forEach((box) => (box.checked = false));
  countTicks(table, { areNew: false });
});
document.addEventListener("htmx:afterSettle", countAll);
// The browser puts its own ticks back just after this event.
addEventListener("pageshow", () => setTimeout(countAll));

// Enter presses the button beside the box, and no other.
on("keydown", ".triage input", (box, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  box.closest(".triage").querySelector("button").click();
});
