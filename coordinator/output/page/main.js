// Binds the mouse, keyboard, clipboard and print events, and starts the page.
import { formatCount, getElement, result } from "./cells.js";
import { createPrintTables, downloadCsv, encodeRows } from "./export.js";
import {
  applyFilter,
  changeDepth,
  cube,
  filterInput,
  grid,
  loadState,
  renderStatus,
  saveState,
  sortByField,
  toggleCurrentRow,
} from "./view.js";

// The left and right arrow keys collapse and expand the current node. Otherwise they move to its parent or scroll.
function handleHorizontalKey(step) {
  const node = grid.nodes[grid.cursorIndex];
  if (node?.children?.length && cube.isExpanded(node) === step < 0) toggleCurrentRow();
  else if (step < 0 && grid.element.scrollLeft === 0 && node?.depth > 0) grid.moveCursor(node.parent.displayIndex);
  else grid.element.scrollLeft += step * 160;
}

const gridKeyActions = {
  ArrowDown: (hasShift) => grid.moveCursor(grid.cursorIndex + 1, hasShift),
  ArrowUp: (hasShift) => grid.moveCursor(grid.cursorIndex - 1, hasShift),
  PageDown: (hasShift) => grid.moveCursor(grid.cursorIndex + grid.getPageRowCount(), hasShift),
  PageUp: (hasShift) => grid.moveCursor(grid.cursorIndex - grid.getPageRowCount(), hasShift),
  Home: (hasShift) => grid.moveCursor(0, hasShift),
  End: (hasShift) => grid.moveCursor(Infinity, hasShift),
  Escape: () => grid.moveCursor(grid.cursorIndex),
  ArrowRight: () => handleHorizontalKey(1),
  ArrowLeft: () => handleHorizontalKey(-1),
  Enter: toggleCurrentRow,
  " ": toggleCurrentRow,
};

function selectAllRows() {
  getSelection().removeAllRanges();
  grid.element.focus();
  grid.selectAll();
}

// Returns the function that handles the key `event`, or a falsy value if the browser does.
function findKeyAction({ key, target, altKey, ctrlKey, metaKey, isComposing }) {
  if (altKey || isComposing) return undefined;
  if (target === filterInput) return (key === "Enter" || key === "ArrowDown") && (() => grid.element.focus());
  if (ctrlKey || metaKey) return key.toLowerCase() === "a" && selectAllRows;
  if (key === "/") return () => filterInput.focus();
  return target === grid.element && gridKeyActions[key];
}

document.addEventListener("keydown", (event) => {
  const action = findKeyAction(event);
  if (!action) return;
  event.preventDefault();
  action(event.shiftKey);
  renderStatus();
});
document.addEventListener("keyup", saveState);

// A click toggles a row; a drag or a click with Shift selects rows. Rows are replaced on every render, so the grid
// captures the pointer.
const MIN_DRAG_PIXELS = 5;
let pressedIndex = null;
let pressedY = 0;

grid.element.addEventListener("pointerdown", (event) => {
  const index = event.target.closest("[data-index]")?.dataset.index;
  if (index === undefined || event.button !== 0) return;
  [pressedIndex, pressedY] = [Number(index), event.clientY];
  if (event.pointerType === "touch") return;
  grid.element.setPointerCapture(event.pointerId);
  grid.element.focus();
  getSelection().removeAllRanges();
  grid.moveCursor(pressedIndex, event.shiftKey);
});
grid.element.addEventListener("pointermove", (event) => {
  if (!grid.element.hasPointerCapture(event.pointerId) || pressedIndex === null) return;
  const index = grid.getIndexAt(event.clientY);
  const isDragging = grid.anchorIndex !== null || Math.abs(event.clientY - pressedY) >= MIN_DRAG_PIXELS;
  if (isDragging && index !== grid.cursorIndex) grid.moveCursor(index, true);
});
grid.element.addEventListener("pointerup", (event) => {
  if (pressedIndex === null) return;
  if (event.pointerType === "touch") grid.moveCursor(pressedIndex);
  if (grid.anchorIndex === null) toggleCurrentRow();
  pressedIndex = null;
  renderStatus();
});
grid.element.addEventListener("pointercancel", () => {
  pressedIndex = null;
});
grid.element.addEventListener("scrollend", saveState);

// Copies the selected rows. With no selection, the button copies all rows and the keyboard the current row.
document.addEventListener("copy", (event) => {
  if (document.activeElement === filterInput || !getSelection().isCollapsed) return;
  let nodes = grid.nodes.slice(...grid.getSelectedRange());
  if (!nodes.length)
    nodes = document.activeElement === grid.element ? grid.nodes.slice(grid.cursorIndex).slice(0, 1) : grid.nodes;
  event.clipboardData.setData("text/plain", encodeRows(cube, nodes, "\t"));
  event.preventDefault();
  renderStatus(`Copied ${formatCount(nodes.length, "row")}`);
});

// The title lists the input paths. The heading has only their last components.
const heading = result.title.replace(/(^|, )[^,]*\/(?=[^,])/g, "$1");
document.title = getElement("title").textContent = heading;
if (heading !== result.title) getElement("path").textContent = getElement("path").title = result.title;

const theme = document.documentElement.classList;
theme.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);

const clickActions = {
  theme: () => theme.toggle("dark"),
  "drill-up": () => changeDepth(-1),
  "drill-down": () => changeDepth(1),
  head: ({ target }) => target.value && sortByField(Number(target.value)),
  copy: ({ target }) => {
    target.focus();
    getSelection().removeAllRanges();
    document.execCommand("copy"); // unlike navigator.clipboard, this also works on a page served over HTTP
  },
  download: () => downloadCsv(cube, grid.nodes, `${heading.match(/[\p{L}\d][\p{L}\d_-]*/u)?.[0] ?? "sumac"}-view.csv`),
};
for (const [id, action] of Object.entries(clickActions)) getElement(id).addEventListener("click", action);

filterInput.addEventListener("input", applyFilter);
getElement("chart").hidden = getElement("chart").childElementCount < 2;
getElement("chart").addEventListener("toggle", saveState);
addEventListener("resize", () => grid.layOut());
addEventListener("hashchange", loadState);
addEventListener("beforeprint", () => getElement("print").replaceChildren(...createPrintTables(cube, grid.nodes)));
addEventListener("afterprint", () => getElement("print").replaceChildren());
loadState();
