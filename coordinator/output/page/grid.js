// Renders the visible nodes of a Cube, and tracks the cursor and the selection. Only the headers and the cells in the
// viewport exist as DOM elements, so the selection is a range of row indexes and not the browser's.
import {
  createElement,
  formatCell,
  getDecimalPadding,
  getElement,
  parseNumber,
  replaceChildren,
  result,
} from "./cells.js";
import { getHeat, getScale, layOutColumns } from "./columns.js";

const ROW_HEIGHT = 30;
const OVERSCAN_ROWS = 8;
const OVERSCAN_PIXELS = 300;

export class Grid {
  element = getElement("grid");
  nodes = [];
  cursorIndex = 0;
  anchorIndex = null; // the selection extends from here to the cursor; null if there is none

  constructor(cube) {
    this.cube = cube;
    this.element.style.setProperty("--row-height", `${ROW_HEIGHT}px`);
    this.element.addEventListener("scroll", () => this.renderViewport());
  }

  // Reloads the rows from the cube, and clears the selection.
  reloadRows() {
    this.nodes = this.cube.getVisibleNodes();
    this.cursorIndex = this.clampIndex(this.cursorIndex);
    this.anchorIndex = null;
    getElement("body").style.height = `${this.nodes.length * ROW_HEIGHT}px`;
    this.element.setAttribute("aria-rowcount", this.nodes.length + 1);
    this.layOut();
  }

  layOut() {
    this.columns = layOutColumns(this.cube, this.element.clientWidth);
    const getRightEdge = (column) => `${column ? column.left + column.width : 0}px`;
    this.element.style.setProperty("--table-width", getRightEdge(this.columns.at(-1)));
    this.element.style.scrollPaddingLeft = getRightEdge(this.columns.findLast(({ isPinned }) => isPinned));
    const headers = this.createCells(this.columns, "columnheader", (cell, column) => this.fillHeader(cell, column));
    replaceChildren(getElement("head"), headers);
    this.renderViewport();
  }

  clampIndex(index) {
    return Math.max(0, Math.min(index, this.nodes.length - 1));
  }

  getPageRowCount() {
    return Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
  }

  getPosition() {
    return { top: Math.round(this.element.scrollTop), cursorIndex: this.cursorIndex };
  }

  setPosition({ top, cursorIndex }) {
    this.element.scrollTop = top;
    this.cursorIndex = this.clampIndex(cursorIndex);
    this.renderViewport();
  }

  // Returns the index of the row at the viewport coordinate `clientY`, which may be outside the grid.
  getIndexAt(clientY) {
    return this.clampIndex(Math.floor((clientY - getElement("body").getBoundingClientRect().top) / ROW_HEIGHT));
  }

  // Moves the cursor to `index`, and scrolls until that row is below the header and its pinned ancestors.
  moveCursor(index, extendsSelection = false) {
    this.anchorIndex = extendsSelection ? (this.anchorIndex ?? this.cursorIndex) : null;
    this.cursorIndex = this.clampIndex(index);
    const pinnedCount = Math.min(Math.max(this.nodes[this.cursorIndex]?.depth ?? 0, 0), this.getMaxPinnedCount());
    const minScrollTop = (this.cursorIndex + 2) * ROW_HEIGHT - this.element.clientHeight;
    const maxScrollTop = (this.cursorIndex - pinnedCount) * ROW_HEIGHT;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, minScrollTop), maxScrollTop);
    this.renderViewport();
  }

  selectAll() {
    [this.anchorIndex, this.cursorIndex] = [this.clampIndex(Infinity), 0];
    this.renderViewport();
  }

  // Returns the selected indexes as [start, end).
  getSelectedRange() {
    if (this.anchorIndex === null || !this.nodes.length) return [0, 0];
    return [Math.min(this.anchorIndex, this.cursorIndex), Math.max(this.anchorIndex, this.cursorIndex) + 1];
  }

  createCells(columns, role, fillCell) {
    let right = 0;
    return columns.map((column) => {
      const cell = createElement("div", { className: "cell" }, { role });
      cell.style.width = `${column.width}px`;
      cell.style.marginLeft = `${column.left - right}px`;
      right = column.left + column.width;
      if (column.isPinned) cell.style.left = `${column.left}px`;
      const { isPinned: pinned, isNumber: number, isTotal: total, isBranch: branch, isMerged: merged } = column;
      for (const [name, isSet] of Object.entries({ pinned, number, total, branch, merged }))
        if (isSet) cell.classList.add(name);
      fillCell(cell, column);
      return cell;
    });
  }

  fillHeader(cell, column) {
    for (const field of column.fields) {
      const { name } = result.fields[field];
      const button = createElement("button", { id: `sort-${field}`, value: field, textContent: name, title: name });
      cell.append(button);
      if (this.cube.sort?.field !== field) continue;
      button.className = this.cube.sort.sign > 0 ? "ascending" : "descending";
      cell.setAttribute("aria-sort", button.className);
    }
  }

  fillMergedKeys(cell, column, node) {
    const fields = column.fields.filter((field) => this.cube.getCell(node, field) !== undefined);
    cell.title = fields.map((field) => formatCell(node.row[field], field)).join(" / ");
    cell.append(createElement("span", { textContent: cell.title }));
    cell.classList.add("has-value");
    cell.style.setProperty("--depth", Math.max(node.depth, 0));
  }

  fillValue(cell, column, node) {
    const [field] = column.fields;
    const value = this.cube.getCell(node, field);
    const number = parseNumber(value);
    cell.textContent = formatCell(value, field);
    cell.title = Number.isNaN(number) ? cell.textContent : value;
    cell.classList.toggle("has-value", value !== undefined);
    cell.classList.toggle("placeholder", value === null || value === "");
    if (!Number.isFinite(number)) return;
    if (column.isNumber) cell.dataset.padding = getDecimalPadding(cell.textContent, result.fields[field]);
    if (column.isKey || node.isTotal || !(column.isNumber || column.heatGroup)) return;
    const scale = getScale(this.cube, node.depth, column.heatGroup?.fields ?? column.fields);
    const magnitude = Math.abs(number);
    cell.style.setProperty("--size", column.heatGroup ? getHeat(scale, magnitude) : magnitude / scale.max || 0);
    cell.classList.add(column.heatGroup ? "heat" : "bar");
    cell.classList.toggle("negative", number < 0);
  }

  createRow(node, columns) {
    const row = createElement("div", { className: "row" }, { "data-index": node.displayIndex });
    const [start, end] = this.getSelectedRange();
    if (node.children?.length) row.setAttribute("aria-expanded", this.cube.isExpanded(node));
    row.setAttribute("aria-selected", node.displayIndex >= start && node.displayIndex < end);
    row.classList.toggle("subtotal", Boolean(node.isTotal) || this.cube.isExpanded(node));
    const fillCell = (cell, column) =>
      column.isMerged ? this.fillMergedKeys(cell, column, node) : this.fillValue(cell, column, node);
    row.append(...this.createCells(columns, "gridcell", fillCell));
    return row;
  }

  createBodyRow(node, columns) {
    const index = node.displayIndex;
    const row = Object.assign(this.createRow(node, columns), { id: `line-${index}`, role: "row" });
    Object.assign(row, { ariaRowIndex: index + 2, ariaLevel: Math.max(node.depth, 0) + 1 });
    row.classList.toggle("current", index === this.cursorIndex);
    row.style.top = `${index * ROW_HEIGHT}px`;
    return row;
  }

  getMaxPinnedCount() {
    return Math.floor(this.getPageRowCount() / 2);
  }

  // Returns the ancestors of the topmost rows that have scrolled out of view, outermost first.
  getPinnedAncestors() {
    const ancestors = [];
    for (let depth = 0; depth < this.getMaxPinnedCount(); depth++) {
      const slotIndex = this.element.scrollTop / ROW_HEIGHT + depth;
      let node = this.nodes[Math.floor(slotIndex) + 1];
      while (node?.depth > depth) node = node.parent;
      if (node?.depth !== depth || node.displayIndex >= slotIndex || (depth && node.parent !== ancestors.at(-1))) break;
      ancestors.push(node);
    }
    return ancestors;
  }

  renderViewport() {
    const { scrollLeft, scrollTop, clientWidth } = this.element;
    const [start, end] = [scrollLeft - OVERSCAN_PIXELS, scrollLeft + clientWidth + OVERSCAN_PIXELS];
    const columns = this.columns.filter(
      ({ left, width, isPinned }) => isPinned || (left + width > start && left < end),
    );
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS);
    const nodes = this.nodes.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 2 * OVERSCAN_ROWS);
    getElement("body").replaceChildren(...nodes.map((node) => this.createBodyRow(node, columns)));
    getElement("ancestors").replaceChildren(...this.getPinnedAncestors().map((node) => this.createRow(node, columns)));
    this.element.setAttribute("aria-activedescendant", `line-${this.cursorIndex}`);
  }
}
