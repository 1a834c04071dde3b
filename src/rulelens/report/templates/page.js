const table = document.querySelector("#rules table");
const body = table.tBodies[0];
const rows = [...body.rows].map((element, place) => ({
  element,
  place,
  text: `${element.cells[1].textContent} ${element.cells[2].textContent}`.toLowerCase(),
}));

document.querySelector("#search").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const row of rows) row.element.hidden = !words.every((word) => row.text.includes(word));
  const found = rows.filter((row) => !row.element.hidden).length;
  document.querySelector("#found").textContent = target.value ? `${found} of ${rows.length} rules match` : "";
});

for (const header of table.tHead.rows[0].cells) {
  header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    // Rule numbers can be too large for a float, so the first column sorts by place.
    const key = (row) => (header.cellIndex ? Number(row.element.cells[header.cellIndex].dataset.key) : row.place);
    const keyed = rows.map((row) => [key(row), row.element]);
    keyed.sort(([a], [b]) => isNaN(a) - isNaN(b) || sign * (a - b));
    body.replaceChildren(); // Moving thousands of rows within the table is far slower.
    for (const [, element] of keyed) body.append(element);
  });
}
