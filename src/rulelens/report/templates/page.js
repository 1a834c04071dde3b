// Searching and sorting the table of rules.
const NUMBER_COLUMN = 0;
const CONDITIONS_COLUMN = 1;
const ANSWER_COLUMN = 2;

const table = document.querySelector("#listing");
const givesNumber = table.classList.contains("numbers");
const tableBody = table.tBodies[0];
const headers = [...table.tHead.rows[0].cells];
const orderNote = document.querySelector("#order");
const inOrderText = orderNote.textContent;
const rows = [...tableBody.rows].map((element, position) => {
  const cell = element.cells[CONDITIONS_COLUMN];
  // Several conditions have a span each, in which the text follows the word AND.
  const texts = cell.children.length ? [...cell.children].map((span) => span.lastChild) : [cell];
  const answer = element.cells[ANSWER_COLUMN].querySelector("b");
  // A formula is searched as a condition is.
  if (givesNumber) texts.push(answer);
  const label = givesNumber ? "" : answer.textContent;
  return { element, position, label, conditions: texts.map((node) => plain(node.textContent)) };
});
const labels = [...new Set(rows.map((row) => row.label))];
let isSorted = false;

function plain(text) {
  return text.normalize().toLowerCase().replace(/\s+/g, " ").trim();
}

// Matches a term only where it is not part of a longer word or number.
function wholeWord(term) {
  const escaped = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const before = /^[\p{L}\p{N}]/u.test(term) ? "(?<![\\p{L}\\p{M}\\p{N}]|\\d\\.(?=\\d))" : "";
  const after = /[\p{L}\p{N}]$/u.test(term) ? "(?![\\p{L}\\p{M}\\p{N}]|(?<=\\d)\\.\\d)" : "";
  return new RegExp(before + escaped + after, "u");
}

function mentionsAll(text) {
  const patterns = text.split(" ").filter(Boolean).map(wholeWord);
  return (row) => patterns.every((pattern) => row.conditions.some((condition) => pattern.test(condition)));
}

// A query is a class, words of the conditions, or both.
function matcher(typed) {
  const query = plain(typed);
  const named = labels.filter((label) => plain(label) && ` ${query} `.includes(` ${plain(label)} `));
  // Of "good" and "not good", the longer is meant, and of "a" and "A" the one that was typed.
  named.sort((a, b) => b.length - a.length || typed.includes(b) - typed.includes(a));
  if (!named.length) return mentionsAll(query);
  const [label] = named;
  const rest = ` ${query} `.replace(` ${plain(label)} `, " ").trim();
  const mentionsRest = mentionsAll(rest);
  // Beside other words, a class's name may also be a value, as in "smoker yes".
  const mentionsQuery = rest ? mentionsAll(query) : () => false;
  return (row) => (row.label === label && mentionsRest(row)) || mentionsQuery(row);
}

function showMatches(typed) {
  const matches = matcher(typed);
  for (const row of rows) row.element.hidden = !matches(row);
  const matchCount = rows.filter((row) => !row.element.hidden).length;
  document.querySelector("#found").textContent = typed ? `${matchCount} of ${rows.length} rules match` : "";
  showOrder();
}

function showOrder() {
  const isRearranged = isSorted || rows.some((row) => row.element.hidden);
  orderNote.textContent = isRearranged ? orderNote.dataset.rearranged : inOrderText;
}

function sortKey(row, column) {
  // Rule numbers can be too large for a float, but they rise with the position.
  if (column === NUMBER_COLUMN) return row.position;
  if (column === CONDITIONS_COLUMN) return row.conditions.length;
  if (column === ANSWER_COLUMN && !givesNumber) return labels.indexOf(row.label);
  return Number(row.element.cells[column].dataset.key);
}

function sortBy(header) {
  const ascending = header.ariaSort !== "ascending";
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";

  const keyed = rows.map((row) => ({ row, key: sortKey(row, header.cellIndex) }));
  keyed.sort((a, b) => {
    // A rule without rows has no agreement, and a formula no one value. They come last in both directions.
    if (isNaN(a.key) || isNaN(b.key)) return isNaN(a.key) - isNaN(b.key);
    return ascending ? a.key - b.key : b.key - a.key;
  });
  // Emptying the table first is far faster than moving thousands of rows within it.
  tableBody.replaceChildren();
  for (const { row } of keyed) tableBody.append(row.element);
  isSorted = keyed.some(({ row }, place) => row.position !== place);
  showOrder();
}

document.querySelector("#search").addEventListener("input", (event) => showMatches(event.target.value));
for (const header of headers) header.addEventListener("click", () => sortBy(header));
