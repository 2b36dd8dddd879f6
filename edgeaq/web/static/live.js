// Keeps the page current. The server draws everything; this fetches the page again and changes what differs,
// so that the focus and the scroll position stay.
"use strict";

const REFRESH_MS = 10000;
const PATIENCE_MS = 8000;
const TYPING_MS = 150;

let lastContact = new Date();
let pending = null;
let timer = null;

function update(old, fresh) {
  if (old.isEqualNode(fresh) && !old.querySelector?.(":checked")) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.nodeName === "INPUT") old.checked = fresh.checked;
  updateChildren(old, fresh);
}

// Children with an id keep their identity when others come, go or change places.
function updateChildren(old, fresh) {
  const byId = new Map([...old.children].filter((child) => child.id).map((child) => [child.id, child]));
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = wanted.id ? byId.get(wanted.id) : next?.id ? null : next;
    if (match && match === next) next = next.nextSibling;
    else old.insertBefore(match ?? wanted, next);
    if (match) update(match, wanted);
  }
  while (next) {
    const spare = next;
    next = next.nextSibling;
    spare.remove();
  }
}

function showContact(isLost) {
  const notice = document.getElementById("unreachable");
  if (!isLost) lastContact = new Date();
  notice.querySelector("time").textContent = lastContact.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  notice.hidden = !isLost;
  document.body.classList.toggle("unreachable", isLost);
}

async function refresh() {
  const request = (pending = new AbortController());
  const giveUp = setTimeout(() => request.abort(), PATIENCE_MS);
  try {
    const reply = await fetch(location.href, { signal: request.signal });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (request !== pending) return;
    if (reply.status >= 500) throw new Error(reply.statusText);
    const focused = document.activeElement;
    update(document.getElementById("page"), fresh.getElementById("page"));
    if (document.activeElement !== focused) focused.focus({ preventScroll: true });
    document.title = fresh.title;
    showContact(false);
  } catch {
    if (request === pending) showContact(true);
  } finally {
    clearTimeout(giveUp);
    if (request === pending && !document.hidden) refreshIn(REFRESH_MS);
  }
}

function refreshIn(delay) {
  clearTimeout(timer);
  pending?.abort();
  pending = null;
  timer = setTimeout(refresh, delay);
}

function show(address, delay) {
  history.replaceState(null, "", address);
  refreshIn(delay);
}

function applyForm(event) {
  const form = event.target.closest("form[data-stay]");
  if (!form) return;
  if (event.type === "submit") event.preventDefault();
  show("?" + new URLSearchParams(new FormData(form)), event.target.type === "search" ? TYPING_MS : 0);
}

document.addEventListener("input", applyForm);
document.addEventListener("submit", applyForm);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay][href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  show(link.href, 0);
});
document.addEventListener("visibilitychange", () => document.hidden || refreshIn(0));
refreshIn(REFRESH_MS);
