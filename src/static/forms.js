// What guards every form: a confirmation where one is asked for, no second send, and no loss of
// what was typed when the session has ended.

const signedOut = document.getElementById("signed-out");
const confirming = document.getElementById("confirming");

// A sign-in in another tab changes it, and the tokens in this page's forms are then void.
const csrfCookie = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1];
let cookieAtFirst = csrfCookie();

function askToSignIn() {
  if (!signedOut.open) signedOut.showModal();
}

// It is synchronous, because only the submit event itself can keep a form from being sent.
function isSignedIn() {
  const check = new XMLHttpRequest();
  check.open("GET", signedOut.dataset.check, false);
  try {
    check.send();
  } catch {
    return true; // The send will show that the server cannot be reached.
  }
  if (check.getResponseHeader("Content-Type") === "text/plain" && csrfCookie() !== cookieAtFirst) {
    cookieAtFirst = csrfCookie();
    const tokens = document.querySelectorAll("[name=csrfmiddlewaretoken]");
    tokens.forEach((box) => (box.value = check.responseText));
  }
  return check.status !== 401;
}

document.addEventListener(
  "submit",
  (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post") return;
    const holdsTyping = form.querySelector("textarea, select, input:not([type=hidden])");
    if (form.ariaBusy || (signedOut && holdsTyping && !isSignedIn())) {
      event.preventDefault();
      event.stopPropagation();
      if (!form.ariaBusy) askToSignIn();
    }
  },
  true,
);
signedOut?.addEventListener("close", isSignedIn);

on("submit", "form[method=post]:not([hx-post], [target], [data-download])", (form, event) => {
  if (!event.submitter?.matches("[data-download]")) form.ariaBusy = "true";
});
// htmx is ready for another request while the browser is still leaving the page.
document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (xhr.getResponseHeader("HX-Redirect")) elt.ariaBusy = "true";
});
addEventListener("pageshow", () =>
  document.querySelectorAll("form[aria-busy]").forEach((form) => (form.ariaBusy = null)),
);

on("click", "[data-confirm]", (button, event) => {
  event.preventDefault();
  document.getElementById("question").textContent = button.dataset.confirm;
  confirming.querySelector("[value=yes]").textContent = button.textContent;
  confirming.returnValue = "";
  confirming.onclose = () => confirming.returnValue && button.form.requestSubmit(button);
  confirming.showModal();
});
