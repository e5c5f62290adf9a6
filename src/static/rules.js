// The contract form's rule editor. The server draws it, and this keeps what is shown in step with
// what would be saved.

const editor = () => document.getElementById("rule-editor");

// Each request takes the place of the one before, so it carries every click that has not yet been
// answered.
let clicks = [];
let drawing = false;

function redraw() {
  drawing = true;
  htmx.trigger(editor(), "redraw");
}

// The browser keeps the paste itself, which can be too long for its history.
function remember() {
  const entries = [...new FormData(document.getElementById("contract"))];
  const typed = entries.filter(([name]) => !["pasted", "csrfmiddlewaretoken"].includes(name));
  history.replaceState({ typed }, "");
}

// Another tool has other fields. What was chosen among this one's comes back with it.
const ofTheTool = () => document.querySelectorAll(":is(#allowed, #summary) :is(input, select)");
const chosen = new Map();
const keyOf = (box) => (box.type === "checkbox" ? `${box.name}=${box.value}` : box.name);
const note = (box) => chosen.set(keyOf(box), box.type === "checkbox" ? box.checked : box.value);

function chooseAgain() {
  for (const box of ofTheTool()) {
    const before = chosen.get(keyOf(box));
    if (before === undefined) note(box);
    else if (box.type === "checkbox") box.checked = before;
    else if ([...box.options].some((option) => option.value === before)) box.value = before;
  }
}
on("change", ":is(#allowed, #summary) :is(input, select)", note);
ofTheTool().forEach(note);

function forgetTrial() {
  document.getElementById("trial").replaceChildren();
}

on("click", "[data-build]", (button) => {
  clicks.push(...button.dataset.build.trim().split(/\s+/));
  forgetTrial();
  redraw();
});
on("change", "#rule-editor select, [data-shapes-rule]", redraw);
on("input", "#contract", forgetTrial);
on("input", "#contract", remember);
on("change", "#contract", remember);
on("input", "#rule-editor :is(input, textarea)", (box) => {
  // The live check takes over from the error that the server gave for the rule as it was.
  box.closest(".field").classList.remove("invalid");
  box.closest(".field").querySelector(":scope > .error")?.remove();
  box.removeAttribute("aria-invalid");
  if (drawing) redraw();
});
on("keydown", "#rule-editor input", (_, event) => event.key === "Enter" && event.preventDefault());

document.addEventListener("htmx:configRequest", ({ detail: { elt, formData } }) => {
  if (elt !== editor()) return;
  clicks.forEach((click) => formData.append("build", click));
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target !== editor()) return;
  clicks = [];
  drawing = false;
});
document.addEventListener("htmx:sendError", () => (drawing = false));
document.addEventListener("htmx:afterSettle", () => {
  chooseAgain();
  remember();
});

// Nothing is saved or tried but a rule that has been shown.
document.addEventListener("htmx:confirm", (event) => {
  if (!drawing || !event.detail.elt.matches("#contract, [data-trial] button")) return;
  event.preventDefault();
  toast("The rule is still being drawn. Check it, then try again.", 3);
});

// Going back restores what was typed, but neither the rows that were added nor what depends on the
// chosen tool. So the whole form is drawn again, from what it held.
addEventListener("pageshow", ({ persisted }) => {
  const typed = history.state?.typed;
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (persisted || !cameBack || !typed) return;
  setTimeout(() => {
    const form = document.getElementById("contract");
    const values = new FormData();
    const kept = ["pasted", "csrfmiddlewaretoken"].map((name) => [name, form.elements[name].value]);
    [...typed, ...kept, ["refresh", "1"]].forEach(([name, value]) => values.append(name, value));
    form.querySelectorAll("[hx-preserve]").forEach((box) => box.remove());
    chosen.clear();
    const swap = { target: form, select: "#contract", swap: "outerHTML" };
    htmx.ajax("POST", location.href, { ...swap, source: document.body, values });
  }, 50);
});
