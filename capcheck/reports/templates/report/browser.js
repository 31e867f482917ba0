const ROWS_A_PAGE = 10;
const STATUSES = ["flagged", "passed", "unscored"];
const FILTERS = ["search", "status", "pattern", "reviewed"];
const patternNames = new Map($$("#pattern option").slice(1).map((option) => [option.value, option.text]));

for (const row of data.rows) {
  const caption = row.pieces.map(([text]) => text).join("");
  row.falseClaims = row.claims.filter((claim) => claim.false).map((claim) => claim.name);
  row.words = [caption, row.label, row.image, row.reason, ...row.falseClaims].join("\n").toLowerCase();
}

const byScore = (sign) => (a, b) => (a.score === null) - (b.score === null) || sign * (a.score - b.score);
const byStatus = (a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status);
const ORDERS = {
  flagged: (a, b) => byStatus(a, b) || byScore(1)(a, b),
  claims: (a, b) => b.falseClaims.length - a.falseClaims.length || byStatus(a, b),
  worst: byScore(1),
  best: byScore(-1),
  position: () => 0,
};

let matches = [];
let firstShown = 0;
let chosenClaim = "";

function isReviewed(row, wanted) {
  const made = [decisionOn("sample", row.id), ...row.claims.map(({ id }) => decisionOn("claim", id))];
  return wanted === "open" ? row.status !== "unscored" && !made.some(Boolean) : made.includes(wanted);
}

function filterRows() {
  const [search, status, pattern, reviewed] = FILTERS.map((name) => $(`#${name}`).value);
  const terms = search.toLowerCase().split(/\s+/);
  const order = ORDERS[$("#sort").value];
  matches = data.rows
    .filter((row) => !status || row.status === status)
    .filter((row) => !pattern || row.patterns.includes(pattern))
    .filter((row) => !chosenClaim || row.falseClaims.includes(chosenClaim))
    .filter((row) => !reviewed || isReviewed(row, reviewed))
    .filter((row) => terms.every((term) => row.words.includes(term)))
    .sort((a, b) => order(a, b) || a.position - b.position);
  $("#clear").hidden = !(search || status || pattern || reviewed || chosenClaim);
  showRows(0);
}

function setFilters(wanted) {
  for (const name of FILTERS) $(`#${name}`).value = wanted[name] ?? "";
  chosenClaim = wanted.claim ?? "";
  filterRows();
}

function showRows(first) {
  firstShown = first;
  const rows = matches.slice(first, first + ROWS_A_PAGE);
  $("#rows").replaceChildren(...rows.map(rowElement));
  const range = rows.length < matches.length ? `${first + 1} to ${first + rows.length} of ` : "";
  const claim = chosenClaim && ` with “${chosenClaim}” flagged`;
  $("#found").textContent = rows.length
    ? range + counted(matches.length, "caption") + claim
    : "No caption on this page matches.";
  $("#previous").disabled = !first;
  $("#following").disabled = first + ROWS_A_PAGE >= matches.length;
  $(".pager").hidden = !range;
  showDecisions();
}

function turnPage(step) {
  const first = firstShown + step * ROWS_A_PAGE;
  if (first < 0 || first >= matches.length) return false;
  showRows(first);
  return true;
}

function rowElement(row) {
  const element = $("#row").content.firstElementChild.cloneNode(true);
  const src = pictures.get(row.key);
  const zoom = src && make("button", { type: "button", className: "zoom" }, make("img", { src, alt: `Image of ${row.label}` }));
  $(".picture", element).append(zoom || "No picture");
  $(".picture", element).hidden = !pictures.size;

  const badge = $("#badges").content.children[STATUSES.indexOf(row.status)].cloneNode(true);
  $(".source", element).append(badge, make("span", { title: row.image }, row.label));
  const file = row.image.split("/").pop();
  if (!row.label.includes(file) && !file.includes(row.label)) $(".source", element).append(make("span", {}, file));
  const pieces = row.pieces.map(([text, mark]) => (mark ? make("mark", { className: mark }, text) : text));
  $(".caption", element).append(...(pieces.length ? pieces : [make("i", { className: "hint" }, "No caption")]));
  const tags = [...patternNames]
    .filter(([id]) => row.patterns.includes(id))
    .map(([id, name]) => make("a", { href: `#pattern-${id}` }, `Pattern: ${name}`));
  $(".tags", element).append(...(row.score === null ? [] : [make("span", {}, `Match score ${row.score}`)]), ...tags);

  const findings = $(".findings", element);
  if (row.status === "unscored") {
    findings.replaceChildren(make("p", {}, row.reason));
  } else {
    const verdict = row.status === "flagged" ? "The caption has an error" : "The caption seems true";
    findings.append(findingElement("sample", row.id, verdict, row.reason), ...row.claims.map(claimElement));
  }
  return element;
}

function claimElement(claim) {
  const agrees = claim.judge < 0.5 === claim.false;
  const judged = claim.judge === null ? "" : agrees ? "the judge agrees" : "though the judge leans the other way";
  const statement = `“${claim.name}” ${claim.false ? "is false" : "seems true"}`;
  return findingElement("claim", claim.id, statement, claim.reason || judged);
}

function findingElement(type, id, statement, reason) {
  const element = $("#finding").content.firstElementChild.cloneNode(true);
  Object.assign(element.dataset, { type, id });
  element.setAttribute("aria-label", statement);
  $("p", element).append(statement, make("span", { className: "hint" }, reason));
  return element;
}

// Moves through the captions' findings, across pages. With none in focus, it starts at the first in view.
function moveFocus(step) {
  const findings = () => $$("#rows .finding");
  const current = findings().indexOf(document.activeElement.closest(".finding"));
  const inView = findings().find((finding) => finding.getBoundingClientRect().top > $(".reviewing").getBoundingClientRect().bottom);
  let next = current < 0 ? (inView ?? findings()[0]) : findings()[current + step];
  const start = firstShown;
  while (!next && turnPage(step)) next = findings().at(step > 0 ? 0 : -1);
  if (!next && firstShown !== start) {
    showRows(start);
    next = findings()[current];
  }
  next?.closest(".row").scrollIntoView({ block: "nearest" });
  next?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
  const key = event.key.toLowerCase();
  const finding = document.activeElement.closest(".finding");
  if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
  else if (key === "u") undo();
  // A key held down must not decide on rows that nobody has seen.
  else if ((key === "r" || key === "w") && finding && !event.repeat) {
    decide(finding, key === "r" ? "right" : "wrong");
    if (finding.closest("#rows")) moveFocus(1);
  }
});

$(".filters").addEventListener("input", filterRows);
onClick('a[href="#captions"]:not(nav a)', (link) => setFilters(link.dataset));
onClick("#clear", () => setFilters({}));
onClick(".pager button", (button) => {
  turnPage(button.id === "following" ? 1 : -1);
  $("#rows .row").scrollIntoView();
  $("#rows button")?.focus({ preventScroll: true });
});
filterRows();

