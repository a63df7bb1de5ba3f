// Keeps a session's page up to date. It only ever swaps in the server's own rendering of that page.
"use strict";

const POLL_MS = 1000;
// A running turn's page ages even while its wires are silent, and its process may be killed.
const RUNNING_REFRESH_MS = 5000;

// Not fetch and DOMParser: the policy lets no script turn a string into elements.
function get(address, responseType) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = responseType;
    request.onloadend = () => (request.status === 200 ? resolve(request.response) : reject(request.status));
    request.send();
  });
}

// Row numbers and texts change, but ids and addresses stay.
function counterpart(element, main) {
  const anchor = element.closest("[id]");
  const scope = (anchor && main.querySelector(`#${CSS.escape(anchor.id)}`)) ?? main;
  if (element.matches("summary")) return scope.querySelector("summary");
  return element.matches("a") ? scope.querySelector(`a[href="${CSS.escape(element.getAttribute("href"))}"]`) : null;
}

function swap(old, fresh) {
  const wasOpen = new Map([...old.querySelectorAll("details[id]")].map((fold) => [fold.id, fold.open]));
  for (const fold of fresh.querySelectorAll("details[id]")) fold.open = wasOpen.get(fold.id) ?? fold.open;
  const focused = old.contains(document.activeElement) ? counterpart(document.activeElement, fresh) : null;
  const isFollowing = scrollY > 0 && scrollY + innerHeight >= document.documentElement.scrollHeight - 4;
  const top = scrollY;
  old.replaceWith(fresh);
  focused?.focus({ preventScroll: true });
  scrollTo(scrollX, isFollowing ? document.documentElement.scrollHeight : top);
}

let refreshed = Date.now();

async function refresh() {
  const main = document.querySelector("main");
  const isDue = "running" in main.dataset && Date.now() - refreshed > RUNNING_REFRESH_MS;
  if (isDue || (await get(main.dataset.watch, "text")) !== main.dataset.version) {
    // Left to itself, the server may choose another page of rows than the one being read.
    const query = new URLSearchParams(location.search);
    const rows = main.querySelector("[data-page]");
    if (rows) query.set("page", rows.dataset.page);
    const page = await get(`${location.pathname}?${query}`, "document");
    swap(main, page.querySelector("main"));
    document.title = page.title;
    refreshed = Date.now();
  }
}

async function poll() {
  const began = Date.now();
  // A swap would take away the text that is being selected.
  if (!document.hidden && getSelection().isCollapsed) {
    const isStale = await refresh().then(() => false, () => true);
    document.querySelector("#stale").hidden = !isStale;
  }
  // A large session must not keep the server busy.
  setTimeout(poll, Math.max(POLL_MS, 4 * (Date.now() - began)));
}

setTimeout(poll, POLL_MS);
