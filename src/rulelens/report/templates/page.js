// Searching and sorting the table of rules.
const NUMBER_COLUMN = 0;
const CONDITIONS_COLUMN = 1;
const CLASS_COLUMN = 2;

const table = document.querySelector("#listing table");
const tableBody = table.tBodies[0];
const headers = [...table.tHead.rows[0].cells];
const rows = [...tableBody.rows].map((element, position) => {
  const conditions = element.cells[CONDITIONS_COLUMN].textContent;
  const label = element.cells[CLASS_COLUMN].textContent;
  return { element, position, text: `${conditions} ${label}`.toLowerCase() };
});

function showMatches(query) {
  const words = query.toLowerCase().split(/\s+/);
  for (const row of rows) {
    row.element.hidden = !words.every((word) => row.text.includes(word));
  }
  const matchCount = rows.filter((row) => !row.element.hidden).length;
  document.querySelector("#found").textContent = query ? `${matchCount} of ${rows.length} rules match` : "";
}

function sortKey(row, column) {
  // Rule numbers can be too large for a float, but they rise with the position.
  if (column === NUMBER_COLUMN) return row.position;
  return Number(row.element.cells[column].dataset.key);
}

function sortBy(header) {
  const ascending = header.ariaSort !== "ascending";
  for (const other of headers) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";

  const keyed = rows.map((row) => ({ element: row.element, key: sortKey(row, header.cellIndex) }));
  keyed.sort((a, b) => {
    // A rule that decides no row has no agreement, and comes last in both directions.
    if (isNaN(a.key) || isNaN(b.key)) return isNaN(a.key) - isNaN(b.key);
    return ascending ? a.key - b.key : b.key - a.key;
  });
  // Emptying the table first is far faster than moving thousands of rows within it.
  tableBody.replaceChildren();
  for (const { element } of keyed) tableBody.append(element);
}

document.querySelector("#search").addEventListener("input", (event) => showMatches(event.target.value));
for (const header of headers) header.addEventListener("click", () => sortBy(header));
