// One caption in the browser, with its picture and its findings.
const STATUSES = ["flagged", "passed", "unscored"];
// Evidence that leans this way speaks against the verdict.
const AGAINST = { unsupported: "true", supported: "false" };
const defectNames = new Map($$("#defect option").map((option) => [option.value, option.text]));

const patternLink = (id, words) => make("a", { href: `#pattern-${id}` }, `${words} ${patternNames.get(id)}`);

function rowElement(row, terms) {
  const element = $("#row").content.firstElementChild.cloneNode(true);
  const src = pictures.get(row.key);
  const zoom = src && make("button", { type: "button", className: "zoom" }, make("img", { src, alt: `Image of ${row.label}` }));
  $(".picture", element).append(zoom || "No picture");
  $(".picture", element).hidden = !pictures.size;

  const nameTerms = terms.filter(({ inNames }) => inNames);
  const named = (text) => highlighted([[text]], nameTerms);
  const badge = $("#badges").content.children[STATUSES.indexOf(row.status)].cloneNode(true);
  $(".source", element).append(badge, make("span", { title: row.image }, ...named(row.label)));
  // The whole path shows only where it is what the search found.
  const file = nameTerms.some(({ pattern }) => holds(row.image, pattern)) ? row.image : row.image.split("/").pop();
  if (!row.label.includes(file)) $(".source", element).append(make("span", {}, ...named(file)));
  const caption = highlighted(row.pieces, terms);
  $(".caption", element).append(...(caption.length ? caption : [make("i", { className: "hint" }, "No caption")]));
  // Most patterns are named beside the claim that they are about.
  const beside = row.findings.flatMap(({ patterns }) => patterns ?? []);
  const tags = row.patterns.filter((id) => patternNames.has(id) && !beside.includes(id)).map((id) => patternLink(id, "Pattern:"));
  const figures = [
    ...row.groups,
    row.chance !== null && `${percent(row.chance)} likely to hold a false claim`,
    row.score !== null && `Match score ${row.score}`,
    row.unchecked && "Checked only in part",
  ];
  $(".tags", element).append(
    ...row.defects.map((name) => make("b", { className: "defect" }, defectNames.get(name))),
    ...figures.filter(Boolean).map((figure) => make("span", {}, figure)),
    ...tags,
  );
  $(".others", element).hidden = !row.others.length;
  $(".others summary", element).append(row.findings.length > 1 ? "Its other claims" : "Its claims");
  $(".others p", element).append(row.others.map(([name, chance]) => `${name}: ${likelihood(chance)}`).join(" · "));

  const list = $(".findings", element);
  if (row.status === "unscored") list.replaceChildren(make("p", {}, ...named(row.reason)));
  else list.append(...row.findings.map(findingElement));
  if (row.unlisted) list.append(make("p", { className: "hint" }, `And ${row.unlisted} more, in claims.parquet.`));
  return element;
}

function findingElement(finding) {
  const element = $("#finding").content.firstElementChild.cloneNode(true);
  Object.assign(element.dataset, { type: finding.type, id: finding.ids[0] });
  element.setAttribute("aria-label", finding.statement);
  $("p", element).append(finding.statement);
  if (finding.verdict === "uncertain") {
    const [yes, no] = $$(".decide button", element);
    Object.assign(yes, { value: "true", textContent: "True" });
    Object.assign(no, { value: "false", textContent: "False" });
  }
  $("ul", element).append(...evidenceItems(finding));
  return element;
}

function evidenceItems({ verdict, chance = null, reason, evidence = [], patterns = [], sampled }) {
  const observed = evidence.map(([source, says, leans]) =>
    leans === AGAINST[verdict]
      ? make("li", { className: "against" }, `${source} disagrees: ${says}`)
      : make("li", {}, `${source}: ${says}`),
  );
  return [
    ...(chance === null ? [] : [make("li", { className: "chance" }, likelihood(chance))]),
    ...(reason ? [make("li", {}, reason[0].toUpperCase() + reason.slice(1))] : []),
    ...observed,
    ...patterns.map((id) => make("li", {}, patternLink(id, "In the pattern"))),
    ...(sampled ? [make("li", {}, "Drawn at random for the judge")] : []),
  ];
}
