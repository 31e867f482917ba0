// A search finds whole words, in the singular or the plural.

// These scripts put no spaces between words, so a word may start anywhere in them.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{scx=${script}}`)
  .join("");
const LETTER = `(?:(?![${UNSPACED}])[\\p{L}\\p{M}])`;
// Each is what comes before the ending, the singular ending and the plural one.
const PLURALS = [
  [/^\p{L}+[^s]$/u, "", "s"],
  [/^\p{L}+(s|x|z|ch|sh|[^aeiou]o)$/u, "", "es"],
  [/^\p{L}+[^aeiou]$/u, "y", "ies"],
  [/(l|ea|oa|oo|ar|ie)$/, "f", "ves"],
  [/(kni|wi|^li)$/, "fe", "ves"],
  [/^(|.{2,})m$/, "an", "en"],
  [/^(cact|fung|octop|hippopotam)$/, "us", "i"],
  ...["person people", "child children", "foot feet", "tooth teeth", "goose geese", "mouse mice", "ox oxen"]
    .map((pair) => [/^$/, ...pair.split(" ")]),
];

function formsOf(word) {
  const forms = new Set([word]);
  for (const [stemPattern, singular, plural] of PLURALS) {
    for (const [ending, other] of [[singular, plural], [plural, singular]]) {
      const stem = word.slice(0, word.length - ending.length);
      if (word.endsWith(ending) && stemPattern.test(stem)) forms.add(stem + other);
    }
  }
  return [...forms];
}

function edge(character) {
  if (/\d/.test(character)) return "\\d";
  return new RegExp(LETTER, "u").test(character) ? LETTER : "[]";
}

function termPattern(term) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/['’]/g, "['’]");
  const words = term.split(/\s+/).map((word) => `(?:${formsOf(word).map(literal).join("|")})`);
  // File names pad their numbers with zeros.
  const padding = /^\d/.test(term) ? "0*" : "";
  const [before, after] = [edge([...term][0]), edge([...term].at(-1))];
  return new RegExp(`(?<!${before})${padding}${words.join("[\\s_-]+")}(?!${after})`, "giu");
}

const holds = (text, pattern) => text.search(pattern) >= 0;

// A plain word that some caption holds is not looked for in names: "dog" would find all of dogs.csv.
function searchTerms(search) {
  const terms = [...search.matchAll(/["“]([^"”]*)["”]?|[^\s,"“]+/g)]
    .map(([word, phrase]) => (phrase ?? word).trim().toLowerCase())
    .filter(Boolean);
  return terms.map((term) => {
    const pattern = termPattern(term);
    return { pattern, inNames: /[\d./\\]/.test(term) || !data.rows.some((row) => holds(row.caption, pattern)) };
  });
}

function isFound(row, terms) {
  const names = [row.label, row.image, row.status === "unscored" ? row.reason : ""];
  return terms.every(({ pattern, inNames }) => [row.caption, ...(inNames ? names : [])].some((text) => holds(text, pattern)));
}

// The nodes for pieces of text with their marks. A hit may run across several pieces.
function highlighted(pieces, terms) {
  const whole = pieces.map(([text]) => text).join("");
  const hit = new Uint8Array(whole.length);
  for (const { pattern } of terms) {
    for (const match of whole.matchAll(pattern)) hit.fill(1, match.index, match.index + match[0].length);
  }
  let start = 0;
  return pieces.flatMap(([text, mark, chance]) => {
    const nodes = [];
    for (const last = start + text.length; start < last; ) {
      const change = hit.indexOf(1 - hit[start], start);
      const end = change < 0 ? last : Math.min(change, last);
      const part = whole.slice(start, end);
      nodes.push(hit[start] ? make("mark", { className: "hit" }, part) : part);
      start = end;
    }
    return mark ? markElement(mark, chance, nodes) : nodes;
  });
}
