// Keeps a page current by asking for it again, and replacing the parts that have changed.

const address = new URL(location);
if (address.searchParams.has("token")) {
  // A cookie serves from here on, so the address is safe to share.
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

const main = document.querySelector("main");
const shown = new Map([...main.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

function renew(part, html) {
  const selection = getSelection();
  if (shown.get(part.id) === html || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  const opened = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  part.innerHTML = html;
  shown.set(part.id, html);
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (focused) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

async function refresh() {
  const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(15000) });
  if (!reply.ok) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const part of page.querySelectorAll("[data-live]")) renew(document.getElementById(part.id), part.innerHTML);
  main.dataset.refresh = page.querySelector("main").dataset.refresh;
}

async function keepUp() {
  while (Number(main.dataset.refresh)) {
    await new Promise((resume) => setTimeout(resume, main.dataset.refresh * 1000));
    if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
}

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

keepUp();
