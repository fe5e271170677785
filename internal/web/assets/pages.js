// Every page can be read without this script. It adds local times and filtering
// as one types. Like log.js, it never turns a string into markup.
"use strict";

const $ = (selector) => document.querySelector(selector);
const all = (selector) => document.querySelectorAll(selector);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const localTime = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});

function enhance() {
  for (const time of all("time")) {
    time[time.classList.contains("ago") ? "title" : "textContent"] = localTime.format(new Date(time.dateTime));
  }
  for (const button of all("[data-fold]")) button.hidden = false;
  for (const button of all("[data-copy]")) button.hidden = !navigator.clipboard;
}

// refresh replaces parts of the page with those of the page at url, and reports whether that has them all.
async function refresh(url, selectors, signal) {
  const answer = await fetch(url, { signal });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!selectors.every((selector) => page.querySelector(selector))) return false;
  for (const selector of selectors) $(selector).replaceWith(page.querySelector(selector));
  enhance();
  return true;
}

// `planstore ui` puts the token in the fragment, which a browser sends to no server.
function signInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  $("#token").value = token;
  $("#signin").submit();
}

// A browser sends no fragment, so a link would lose it on the way through the sign-in.
function keepFragment() {
  const next = $("#signin [name=next]");
  const link = $("#provider");
  if (location.hash && !location.hash.startsWith("#token=") && !next.value.includes("#")) next.value += location.hash;
  if (!link) return;
  const url = new URL(link.href);
  url.searchParams.set("next", next.value);
  link.href = url;
  if ("onward" in link.dataset) location.replace(url);
}

function filterWhileTyping(form) {
  let current;
  form.addEventListener("input", async () => {
    current?.abort();
    const { signal } = (current = new AbortController());
    await sleep(300);
    if (signal.aborted) return;
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const url = Object.assign(new URL(location), { search: query, hash: "" });
    $("#results").setAttribute("aria-busy", "true");
    const shown = await refresh(url, ["#results"], signal).catch(() => false);
    if (signal.aborted) return;
    if (shown) history.replaceState(null, "", url);
    else location.assign(url); // which says what is wrong
  });
}

const otherTabs = new BroadcastChannel("planstore");

document.addEventListener("submit", ({ target }) => {
  if (target.matches('[action="/ui/-/signout"]')) otherTabs.postMessage({ signedOut: true });
});

document.addEventListener("click", async ({ target }) => {
  const { fold, copy } = target.dataset ?? {};
  if (fold) for (const entry of all(".entry details")) entry.open = fold === "open";
  if (copy) {
    await navigator.clipboard.writeText($(copy).textContent);
    target.textContent = "Copied";
    await sleep(1500);
    target.textContent = "Copy";
  }
});

enhance();
all("form[data-filter]").forEach(filterWhileTyping);
if ($("#signin")) {
  keepFragment();
  signInFromLink();
  addEventListener("hashchange", signInFromLink);
}
