"use strict";
const root = document.documentElement;

// Storage is denied to some offline files; the theme then lasts as long as the page.
try { root.dataset.theme = localStorage.theme ?? ""; } catch {}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  try { localStorage.theme = root.dataset.theme; } catch {}
}

// Changes only what differs, so that focus, scrolling, selected text and open logs survive an update.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], news = [...fresh.childNodes];
  news.forEach((child, place) => (olds[place] ? morph(olds[place], child) : old.append(child)));
  olds.slice(news.length).forEach((child) => child.remove());
  if (old.nodeName === "SELECT") old.selectedIndex = [...old.options].findIndex((option) => option.defaultSelected);
}

let timer, turn = 0;

async function refresh() {
  clearTimeout(timer);
  const began = performance.now(), mine = ++turn;
  if (!document.hidden) {
    let page;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
      if (response.status === 401) return location.reload();
      if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {}
    if (mine !== turn) return;
    if (page) morph(document.querySelector("main"), page.querySelector("main"));
    const light = document.getElementById("live");
    light.textContent = page ? "live" : "offline";
    light.className = `state ${light.textContent}`;
  }
  timer = setTimeout(refresh, Math.max(1000, 4 * (performance.now() - began)));
}

function go(address) {
  if (address.startsWith("#")) return void (location.hash = address);
  history.pushState(null, "", address);
  refresh();
}

// A report has no server to sort its tables.
function sortRows(heading) {
  const table = heading.closest("table"), sign = heading.ariaSort === "ascending" ? -1 : 1;
  const key = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
  const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b) : a - b);
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => sign * order(key(a), key(b))));
  for (const each of table.querySelectorAll("th")) each.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

addEventListener("click", (event) => {
  const link = event.target.closest("a[data-here][href]"), heading = event.target.closest("th[data-sort]");
  if (event.target.closest("#theme")) switchTheme();
  if (heading) sortRows(heading);
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    go(link.getAttribute("href"));
  }
});

addEventListener("change", ({ target }) => {
  if (target.matches("select[data-go]")) {
    const address = target.value;
    // In a report this view stays as it is, behind the one that was picked.
    if (address.startsWith("#")) target.value = target.querySelector("[selected]").value;
    go(address);
  } else if (target.matches("select[data-panels]")) {
    target.closest(".card").querySelectorAll(".panel").forEach((panel, place) => (panel.hidden = place !== target.selectedIndex));
  }
});

addEventListener("submit", (event) => {
  if (event.target.dataset.confirm && !confirm(event.target.dataset.confirm)) event.preventDefault();
});

addEventListener("DOMContentLoaded", () => {
  if (!document.getElementById("live")) return;
  timer = setTimeout(refresh, 1000);
  addEventListener("popstate", refresh);
  document.addEventListener("visibilitychange", refresh);
});
