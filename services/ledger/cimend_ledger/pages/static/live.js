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

const NO_ANSWER = "cimend is not answering. Check that it is running.";

// Returns why the page could not be renewed, if it could not.
async function refresh() {
  const reply = await fetch(location.pathname + location.search, { signal: AbortSignal.timeout(20000) });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.querySelector("main[data-refresh]");
  if (!fresh) return NO_ANSWER; // a proxy's own page
  const problem = page.getElementById("problem");
  if (document.getElementById("problem")) {
    if (reply.status !== 503) return location.reload();
  } else if (!reply.ok) {
    return problem?.textContent ?? "Reload the page to sign in again.";
  }
  for (const part of page.querySelectorAll("[data-live]")) renew(document.getElementById(part.id), part.innerHTML);
  main.dataset.refresh = fresh.dataset.refresh;
}

async function keepUp() {
  while (Number(main.dataset.refresh)) {
    await new Promise((resume) => setTimeout(resume, main.dataset.refresh * 1000));
    if (document.hidden) continue;
    const why = await refresh().catch(() => NO_ANSWER);
    const stale = document.getElementById("stale");
    const text = why ? `Not updating. ${why}` : "";
    if (stale.textContent !== text) stale.textContent = text; // or a screen reader would say it again
    stale.hidden = !why;
  }
}

// Going back, a browser shows a form as it was left, although the rows are those of the address.
addEventListener("pageshow", (event) => {
  if (event.persisted) for (const form of document.querySelectorAll("form[autocomplete=off]")) form.reset();
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});

keepUp();
