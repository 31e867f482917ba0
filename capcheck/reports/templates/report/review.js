// A finding is something that capcheck says of a pattern, a caption, or a thing that a caption names.
// A decision says whether capcheck is right or wrong, or whether the words are true or false. It is
// kept for each of the finding's ids.
const STATEMENTS = {
  flagged: "The caption has an error",
  passed: "The caption seems true",
  unsupported: "is false",
  uncertain: "is uncertain",
  supported: "seems true",
};
const FOUND = { flagged: "false", passed: "true", unsupported: "false", supported: "true" };
const OPPOSITE = { true: "false", false: "true" };
const patternNames = new Map($$("#pattern option").slice(1).map((option) => [option.value, option.text]));
const keyOf = (type, id) => JSON.stringify([type, id]);
const findings = new Map();
const decisions = new Map();
const undoable = [];

function addFinding(finding) {
  finding.keys = finding.ids.map((id) => keyOf(finding.type, id));
  for (const key of finding.keys) findings.set(key, finding);
  return finding;
}

for (const [id, name] of patternNames) addFinding({ type: "pattern", ids: [id], statement: `Pattern: ${name}` });
for (const row of data.rows) {
  const whole = { type: "sample", ids: [row.id], verdict: row.status, statement: STATEMENTS[row.status], reason: row.reason };
  const claims = row.findings.map((claim) => ({ ...claim, type: "claim", statement: `“${claim.name}” ${STATEMENTS[claim.verdict]}` }));
  row.findings = row.status === "unscored" ? [] : [whole, ...claims].map((finding) => addFinding({ ...finding, row }));
}

const findingAt = ({ dataset }) => findings.get(keyOf(dataset.type, dataset.id));
const findingsFor = (keys) => [...new Set([...keys].map((key) => findings.get(key)))];

// What a decision says of the words themselves. Capcheck can be neither right nor wrong of an uncertain claim.
function truthOf({ verdict }, decision) {
  return decision === "right" ? FOUND[verdict] : decision === "wrong" ? OPPOSITE[FOUND[verdict]] : decision;
}

// A decision as the finding's own buttons put it.
function inWordsOf(finding, decision) {
  if (finding.verdict === "uncertain") return truthOf(finding, decision);
  if (!(decision in OPPOSITE)) return decision;
  return FOUND[finding.verdict] && (decision === FOUND[finding.verdict] ? "right" : "wrong");
}

// One for each id. They differ only where a loaded review decided on a thing's mentions one by one.
const decisionsOn = (finding) => finding.keys.map((key) => inWordsOf(finding, decisions.get(key)));

function showDecisions() {
  for (const element of $$(".finding")) {
    const made = decisionsOn(findingAt(element));
    for (const button of $$(".decide button", element)) {
      const pressed = made.every((decision) => decision === button.value);
      button.setAttribute("aria-pressed", pressed || (made.includes(button.value) && "mixed"));
    }
  }
  const reviewed = decisions.size > 0;
  $("#decided").textContent = counted(findingsFor(decisions.keys()).length, "decision");
  for (const button of $$(".download, #forget")) button.disabled = !reviewed;
  $("#undo").disabled = !undoable.length;
  if (reviewed && !storable) $("#decided").append(", lost on closing unless downloaded");
  const given = isGivenReview();
  for (const option of $$(".review-option")) option.textContent = given ? data.review.option : reviewed ? ` --review ${REVIEW_FILE}` : "";
  for (const element of $$(".with-download")) element.hidden = !reviewed || given;
  for (const element of $$(".with-review")) element.hidden = !reviewed;
  for (const element of $$(".without-review")) element.hidden = reviewed;
  // `export` refuses to remove a pattern that the review set aside.
  for (const element of $$(".removal")) element.hidden = decisions.get(keyOf("pattern", element.dataset.pattern)) === "wrong";
  dispatchEvent(new Event("decisions"));
}

function notify(message, items = []) {
  const list = items.length ? [make("ul", {}, ...items.map((item) => make("li", {}, item)))] : [];
  const dismiss = make("button", { type: "button" }, "Dismiss");
  $("#notice").replaceChildren(...(message ? [dismiss, message, ...list] : []));
}

function apply(changes) {
  for (const [key, decision] of changes) {
    if (decision) decisions.set(key, decision);
    else decisions.delete(key);
  }
  storeDecisions();
  showDecisions();
}

// One step, which U takes back whole. `about` has the finding to return to, or what to say then.
function change(wanted, about) {
  const changes = wanted.filter(([key, decision]) => decisions.get(key) !== decision);
  if (!changes.length) return false;
  undoable.push({ ...about, before: changes.map(([key]) => [key, decisions.get(key)]) });
  apply(changes);
  return true;
}

function decide(finding, decision) {
  notify("");
  change(finding.keys.map((key) => [key, decision]), { finding });
}

function undo() {
  if (!undoable.length) return;
  const { before, finding, undone } = undoable.pop();
  apply(before);
  notify(undone);
  if (finding?.drawn) return showDrawn(finding);
  if (finding) return focusOn(finding);
  refresh();
  $(".reviewing").scrollIntoView({ block: "nearest" });
}

onClick(".finding .decide button", (button) => {
  const pressed = button.getAttribute("aria-pressed") === "true";
  decide(findingAt(button.closest(".finding")), pressed ? undefined : button.value);
});
onClick("#notice button", () => notify(""));
onClick("#undo", undo);
onClick("#forget", () => {
  const cleared = counted(findingsFor(decisions.keys()).length, "decision");
  change([...decisions.keys()].map((key) => [key, undefined]), { undone: `Brought back ${cleared}.` });
  notify(`Cleared ${cleared}. Undo (U) takes this back.`);
  refresh();
});
