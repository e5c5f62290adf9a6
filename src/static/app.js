// The little that htmx and CSS cannot do. The content security policy forbids inline script.

const on = (type, selector, handle) =>
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });

let toastTimer;
function toast(text, seconds) {
  const box = document.getElementById("toast");
  box.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.textContent = ""), seconds * 1000);
}

// The server draws times in this zone.
const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax`;

on("click", "[data-copy]", async (button) => {
  try {
    await navigator.clipboard.writeText(button.textContent);
    toast("Copied", 1.5);
  } catch {
    getSelection().selectAllChildren(button); // A page without TLS has no clipboard.
    toast("Selected. Press Ctrl-C to copy.", 3);
  }
});

on("click", "[data-add-row]", (button) => {
  const rows = button.closest("[data-rows]");
  const template = rows.querySelector("template");
  template.insertAdjacentHTML(
    "beforebegin",
    template.innerHTML.replaceAll("__key__", rows.dataset.rows++),
  );
  template.previousElementSibling.querySelector("input").focus();
});

on("click", "[data-remove-row]", (button) => {
  const rows = button.closest("[data-rows]");
  button.closest(".row").remove();
  rows.querySelector("[data-add-row]").focus();
  rows.dispatchEvent(new Event("change", { bubbles: true }));
});

on("click", "[data-more]", (button) => {
  const tucked = button.closest(".row").querySelector(".tucked");
  tucked.hidden = !tucked.hidden;
  button.setAttribute("aria-expanded", !tucked.hidden);
});

// A menu closes on a choice, on a click elsewhere, and on Escape. A panel holds a form, and stays.
const openMenus = () => document.querySelectorAll(".menu[open]");
document.addEventListener("click", ({ target }) =>
  openMenus().forEach(
    (menu) => (menu.open = menu.contains(target) && !!target.closest("summary, .panel")),
  ),
);
on("keydown", ".menu[open]", (menu, { key }) => {
  if (key !== "Escape") return;
  menu.open = false;
  menu.firstElementChild.focus();
});

on("click", "[data-to-field]", (link, event) => {
  event.preventDefault();
  const field = document.getElementById(link.hash.slice(1));
  field.scrollIntoView();
  field.querySelector("input, select, textarea")?.focus({ preventScroll: true });
});

on("click", "[data-tick-all]", (button) =>
  button
    .closest("[data-ticks], form")
    .querySelectorAll("[type=checkbox]")
    .forEach((box) => (box.checked = true)),
);

on("change", "[data-submits-on-change]", (form) => form.requestSubmit());

// A chosen file is looked at straight away. One past the limit is not even sent.
on("change", "[data-upload]", (box) => {
  const large = [...box.files].find((file) => file.size > box.dataset.upload);
  if (large) {
    const megabytes = box.dataset.upload / 2 ** 20;
    toast(`${large.name} is larger than the limit of ${megabytes} MB. Split it.`, 8);
    box.value = "";
  } else if (box.files.length) {
    box.form.querySelector("[data-after-upload]").click();
  }
});

// A placeholder goes where the cursor last was in the payload.
let lastTyped;
on("focusin", "[name^='payload.'], [name='group.line'], [name$=-value], [name=json]", (box) => (lastTyped = box.id));
on("click", "[data-insert]", (button) => {
  const box = document.getElementById(lastTyped);
  if (!box) return toast("First put the cursor where it should go.", 3);
  box.setRangeText(button.textContent, box.selectionStart, box.selectionEnd, "end");
  box.focus();
});

// Each strike changes the hash that the next must name. So they go in turn, and a verdict waits for
// the last.
let strikes = Promise.resolve();
const striking = new Set();
on("click", "[data-strike]", ({ id, name, dataset }) => {
  if (striking.has(id)) return;
  striking.add(id);
  document.getElementById(id).ariaBusy = "true";
  const swap = { source: "#verdict", target: "#review", select: "#review", swap: "outerHTML" };
  strikes = strikes
    .then(() => htmx.ajax("POST", location.href, { ...swap, values: { [name]: dataset.strike } }))
    .catch(() => {}) // It has been shown as a toast.
    .then(() => striking.delete(id));
});
on("click", "#verdict button", (_, event) => {
  if (!striking.size) return;
  event.preventDefault();
  toast("A strike is still being saved. Try again in a moment.", 3);
});

// A poll follows the filter, search and page that have been chosen since it began.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if ("X-Watching" in detail.headers) detail.path = location.pathname + location.search;
});

// An address that is passed on holds only the filters that are set.
document.addEventListener(
  "formdata",
  ({ target, formData }) => {
    if (!target.matches("[data-filters]")) return;
    for (const [name, value] of [...formData]) {
      if (!value) formData.delete(name);
    }
  },
  true,
);

on("keydown", "[data-sends]", (box, { key, ctrlKey, metaKey }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) box.form.requestSubmit();
});

document.addEventListener("htmx:load", (event) =>
  event.target.querySelector?.("[data-focus]")?.focus(),
);
document.addEventListener("htmx:sendError", () =>
  toast("Scanledger cannot be reached. This page may be out of date.", 5),
);
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  if (xhr.status === 401) return askToSignIn();
  const page = new DOMParser().parseFromString(xhr.responseText, "text/html");
  const cause = xhr.status === 503 && page.getElementById("cause")?.textContent;
  if (cause) return toast(`${cause} Try again in a few seconds.`, 8);
  toast(`Scanledger answered with an error (${xhr.status}). Reload the page.`, 8);
});

// What a job is making can no longer be changed, until the job fails or is cancelled.
document.addEventListener("htmx:afterSettle", () => {
  for (const box of document.querySelectorAll("[data-locks-form]")) {
    const isBusy = Boolean(box.querySelector("progress"));
    for (const part of box.closest("form").children) part.inert = isBusy && part !== box;
  }
});
