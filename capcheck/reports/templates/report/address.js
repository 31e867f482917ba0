// The address holds the section and the view, as in #captions?search=cat&page=2, so that Back, a
// reload and a link all show the same captions. A fragment is never sent to a server.
function readAddress() {
  const [section, ...query] = location.hash.slice(1).split("?");
  return { section, view: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

// `step` is "pushState" for a change that Back should take back, and "replaceState" otherwise.
function writeAddress(section, step) {
  const query = new URLSearchParams(Object.entries(currentView()).filter(([, value]) => value)).toString();
  try {
    history[step]({ visited: true }, "", section || query ? `#${section}${query && "?"}${query}` : location.href);
  } catch {
    // A sandboxed viewer may forbid it. The view then lasts until the next reload.
  }
}

function showSection(id, scroll) {
  const section = document.getElementById(id);
  if (!section) return;
  unfold(section);
  if (!scroll) return;
  section.scrollIntoView();
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
}

function goTo(section, view) {
  if (view) showView(view);
  writeAddress(section, "pushState");
  showSection(section, true);
}

function openAddress() {
  const { section, view } = readAddress();
  showView(view);
  // On a return visit the browser goes back to where the reader was.
  showSection(section, !history.state?.visited);
  writeAddress(section, "replaceState");
}
addEventListener("popstate", openAddress);

// A link's data attributes are the filters that it sets. One that has none keeps the view.
onClick('a[href^="#"]', (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  goTo(link.getAttribute("href").slice(1), Object.keys(link.dataset).length ? link.dataset : null);
});
