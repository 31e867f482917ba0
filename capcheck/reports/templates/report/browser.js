// Which captions are listed. A view is the value of each field of the form, and a page number.
const ROWS_A_PAGE = 10;
const form = $(".filters");

for (const row of data.rows) {
  row.caption = row.pieces.map(([text]) => text).join("");
  row.falseClaims = row.findings.filter(({ verdict }) => verdict === "unsupported").map(({ name }) => name);
}
// The overview counts every row, so it may name a claim that no row of this page makes.
const falseClaims = new Set([...data.rows.flatMap((row) => row.falseClaims), ...$$("a[data-claim]").map((link) => link.dataset.claim)]);
$("#claim").append(...[...falseClaims].sort().map((name) => new Option(name, name)));

const FILTERS = {
  search: (row) => isFound(row, terms),
  status: (row, status) => row.status === status,
  claim: (row, claim) => row.falseClaims.includes(claim),
  defect: (row, name) => row.defects.includes(name),
  group: (row, label) => row.groups.includes(label),
  holds: (row, what) => (what === "unchecked" ? row.unchecked : row.findings.some(({ verdict }) => verdict === what)),
  pattern: (row, id) => row.patterns.includes(id),
  reviewed: (row, wanted) => row.findings.flatMap(decisionsOn).includes(wanted === "open" ? undefined : wanted),
  image: (row, key) => row.key === key,
};

const byScore = (sign) => (a, b) => (a.score === null) - (b.score === null) || sign * (a.score - b.score);
const byStatus = (a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status);
const byChance = (a, b) => (b.chance ?? -1) - (a.chance ?? -1);
const flaggedFirst = (a, b) => byStatus(a, b) || byChance(a, b) || byScore(1)(a, b);
const ORDERS = {
  claims: (a, b) => b.falseClaims.length - a.falseClaims.length || byStatus(a, b),
  chance: byChance,
  worst: byScore(1),
  best: byScore(-1),
  position: () => 0,
};

let terms = [];
let matches = [];
let pageShown = 0;

const rowsOf = (key) => data.rows.filter((row) => row.key === key).sort(flaggedFirst);
const pageCount = () => Math.max(1, Math.ceil(matches.length / ROWS_A_PAGE));
const currentView = () => ({ ...Object.fromEntries(new FormData(form)), page: pageShown ? pageShown + 1 : "" });

function showView(view) {
  for (const field of form.elements) {
    // A field that is hidden, or lacks the option, could not show that it filters.
    field.value = field.closest("[hidden]") ? "" : (view[field.name] ?? "");
    if (field.selectedIndex < 0) field.value = "";
  }
  filterRows((parseInt(view.page) || 1) - 1);
}

// Deciding does not call this, so that a row stays in its place while it is being reviewed.
function filterRows(page) {
  const view = currentView();
  const active = Object.keys(FILTERS).filter((name) => view[name]);
  const order = ORDERS[view.sort] ?? flaggedFirst;
  terms = searchTerms(view.search);
  matches = data.rows
    .filter((row) => active.every((name) => FILTERS[name](row, view[name])))
    .sort((a, b) => order(a, b) || a.position - b.position);
  for (const label of $$("label", form)) label.classList.toggle("active", active.includes(label.control.name));
  $("#clear").hidden = !active.length;
  showPage(page);
}

function showPage(page) {
  pageShown = Math.max(0, Math.min(page, pageCount() - 1));
  const first = pageShown * ROWS_A_PAGE;
  const rows = matches.slice(first, first + ROWS_A_PAGE);
  $("#rows").replaceChildren(...rows.map((row) => rowElement(row, terms)));
  const range = pageCount() > 1 ? `${first + 1} to ${first + rows.length} of ` : "";
  const { claim, image } = currentView();
  const scope = (image && " of the image chosen on the map") + (claim && ` with “${claim}” flagged`);
  $("#found").textContent = rows.length
    ? range + counted(matches.length, "caption") + scope
    : `No caption${scope} on this page matches.`;
  $("#previous").disabled = !pageShown;
  $("#following").disabled = pageShown === pageCount() - 1;
  $(".pager").hidden = !range;
  showDecisions();
}

function turnTo(page) {
  if (page === pageShown) return;
  showPage(page);
  writeAddress("captions", "replaceState");
}

function refresh() {
  filterRows(pageShown);
  writeAddress(readAddress().section, "replaceState");
}

function clearFilters() {
  showView({ sort: currentView().sort });
  writeAddress("captions", "pushState");
}

// Turns to the row's page, and clears the filters if they hide it.
function showRow(row) {
  if (!matches.includes(row)) refresh();
  if (!matches.includes(row)) clearFilters();
  turnTo(Math.floor(matches.indexOf(row) / ROWS_A_PAGE));
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  // Back takes a search back whole, not letter by letter.
  const typing = target.name === "search" && readAddress().view.search;
  filterRows(0);
  writeAddress("captions", typing ? "replaceState" : "pushState");
});
onClick("#clear", clearFilters);
onClick(".pager button", (button) => {
  turnTo(pageShown + (button.id === "following" ? 1 : -1));
  $("#rows .row").scrollIntoView();
  $("#rows button")?.focus({ preventScroll: true });
});
