// A failure's page and its logs: going to a line, and copying a command.

function goToLine() {
  const wanted = location.hash.match(/^#L([1-9]\d{0,11})$/)?.[1];
  const line = wanted ? document.getElementById(`L${wanted}`) : document.querySelector(".log > .focus");
  const view = document.querySelector("[data-view]")?.dataset.view;
  if (wanted && !line && view && new URLSearchParams(location.search).get("line") !== wanted) {
    // The server is never sent the fragment, so it could not know which part of the log to give.
    location.replace(`${view}line=${wanted}#L${wanted}`);
  } else {
    (line ?? document.querySelector(".log > .focus"))?.scrollIntoView({ block: "center" });
  }
}

addEventListener("hashchange", () => location.hash.startsWith("#L") && !document.querySelector(":target") && goToLine());
// After Back or a reload, the browser returns to where the reader was.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") goToLine();

addEventListener("click", async (event) => {
  const number = event.target.closest(".whole-log .log > div > a");
  if (number && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    // The line is here already, so only the address and the mark change.
    event.preventDefault();
    const top = scrollY;
    history.replaceState(null, "", number.search);
    location.replace(number.hash);
    requestAnimationFrame(() => scrollTo(0, top));
  }
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  } catch {
    getSelection().selectAllChildren(text); // plain HTTP to another machine has no clipboard
  }
});
