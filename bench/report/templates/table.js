// Sorts a table by the heading that was clicked: the best first, then the worst. Empty cells go last either way.
document.addEventListener("click", (event) => {
  const heading = event.target.closest("table.sortable th");
  if (!heading) return;
  const [first, second] = heading.dataset.orders.split(",");
  const sign = heading.lastElementChild.textContent === first ? -1 : 1;
  for (const cell of heading.parentNode.cells) {
    cell.ariaSort = cell === heading ? "other" : null;
    cell.lastElementChild.textContent = cell !== heading ? "" : sign > 0 ? first : second;
  }
  const body = heading.closest("table").tBodies[0];
  const order = (a, b) => {
    if (!("value" in a.dataset)) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
    return isNaN(x) - isNaN(y) || sign * (x - y);
  };
  body.append(...[...body.rows].sort((a, b) => order(a.cells[heading.cellIndex], b.cells[heading.cellIndex])));
});
