// Appended to Quarto's search script, where these replace its functions of the same names.

// Quarto's fetches an index, which a page on disk may not do, and favours short sections.
async function readSearchData() {
  return { search: rankSections };
}

function rankSections(query, { limit }) {
  const phrase = query.trim().toLowerCase();
  const words = phrase.split(/\s+/);
  const score = (item, term) => {
    const count = (field) => item[field].toLowerCase().split(term).length - 1;
    const named = 10 * Math.sign(count("heading")) + 2 * Math.sign(count("defined"));
    return named + Math.log1p(count("text")) + 0.1 * Math.log1p(count("aside"));
  };
  return window.searchDocuments
    .map((item) => {
      const weakest = Math.min(...words.map((word) => score(item, word)));
      return { item, score: weakest + 3 * score(item, phrase) };
    })
    .filter((found) => found.score > 0)
    .sort((a, b) => b.score - a.score)
    .slice(0, limit);
}

// Where a match may be marked. A mark would break a formula, a drawing or a control.
function getLeafNodes(root) {
  if (root.matches?.(".math, svg, script, style, select, output")) return [];
  return root.hasChildNodes() ? [...root.childNodes].flatMap(getLeafNodes) : [root];
}
