// A finding is something that capcheck says of a pattern, a caption, or a thing that a caption names.
// A decision says whether capcheck is right. It is kept for each of the finding's ids.
const STATEMENTS = {
  flagged: "The caption has an error",
  passed: "The caption seems true",
  unsupported: "is false",
  supported: "seems true",
};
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
  const whole = { type: "sample", ids: [row.id], statement: STATEMENTS[row.status], reason: row.reason };
  const claims = row.findings.map((claim) => ({ ...claim, type: "claim", statement: `“${claim.name}” ${STATEMENTS[claim.verdict]}` }));
  row.findings = row.status === "unscored" ? [] : [whole, ...claims].map((finding) => addFinding({ ...finding, row }));
}

const findingAt = ({ dataset }) => findings.get(keyOf(dataset.type, dataset.id));
const findingsFor = (keys) => [...new Set([...keys].map((key) => findings.get(key)))];
// One for each id. They differ only where a loaded review decided on a thing's mentions one by one.
const decisionsOn = (finding) => finding.keys.map((key) => decisions.get(key));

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
  $("#download").disabled = $("#forget").disabled = !reviewed;
  $("#undo").disabled = !undoable.length;
  if (reviewed && !storable) $("#decided").append(", lost on closing unless downloaded");
  for (const option of $$(".review-option")) option.textContent = reviewed ? ` --review ${REVIEW_FILE}` : "";
  for (const element of $$(".with-review")) element.hidden = !reviewed;
  for (const element of $$(".without-review")) element.hidden = reviewed;
  // `export` refuses to remove a pattern that the review set aside.
  for (const element of $$(".removal")) element.hidden = decisions.get(keyOf("pattern", element.dataset.pattern)) === "wrong";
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
  if (finding) return focusOn(finding);
  refresh();
  $(".reviewing").scrollIntoView({ block: "nearest" });
}

onClick(".decide button", (button) => {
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
