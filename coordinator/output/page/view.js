// The page's controls, and the state of the view, which is stored in the URL's fragment.
import { createElement, formatCount, formatNumber, getElement, replaceChildren, result } from "./cells.js";
import { getHeat, getScale, heatGroups } from "./columns.js";
import { Grid } from "./grid.js";
import { Cube } from "./model.js";

const TOP_POSITION = { top: 0, cursorIndex: 0 };

export const cube = new Cube(result);
export const grid = new Grid(cube);
export const filterInput = getElement("filter");
let unfilteredPosition = TOP_POSITION; // restored when the filter is cleared

// Stores the view in the URL. Parameters with their default values are omitted.
export function saveState() {
  const { expansion, filterExpansion, sort } = cube;
  const { top, cursorIndex } = grid.getPosition();
  const parameters = {
    by: cube.dimensions.join() === cube.defaultDimensions.join() ? null : cube.dimensions.join("."),
    sort: sort && `${sort.field}.${sort.sign}`,
    open: [expansion.depth, ...expansion.toggledIds].join("."),
    filter: filterInput.value || null,
    filterOpen: filterExpansion && [filterExpansion.depth ?? -1, ...filterExpansion.toggledIds].join("."),
    position: top || cursorIndex ? `${top}.${cursorIndex}` : null,
    chart: getElement("chart").open ? null : "closed",
  };
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null));
  if (location.hash !== `#${query}`) history.replaceState(null, "", `#${query}`);
}

// Restores the view from the URL. Parameters that do not fit the result are ignored.
export function loadState() {
  const query = new URLSearchParams(location.hash.slice(1));
  const getIntegers = (name) => (query.get(name)?.match(/-?\d{1,9}/g) ?? []).map(Number);
  const hasDimensions = query.has("by") && cube.getGroupingRows(getIntegers("by")).length > 0;
  cube.setDimensions(hasDimensions ? getIntegers("by") : cube.defaultDimensions);
  const [field, sign] = getIntegers("sort");
  cube.sort = field in result.fields && Math.abs(sign) === 1 ? { field, sign } : null;
  filterInput.value = query.get("filter") ?? "";
  cube.setFilter(filterInput.value);
  for (const [name, expansion] of Object.entries({ open: cube.expansion, filterOpen: cube.filterExpansion })) {
    const [depth, ...ids] = getIntegers(name);
    if (expansion && depth !== undefined)
      Object.assign(expansion, { depth: depth < 0 ? expansion.depth : depth, toggledIds: new Set(ids) });
  }
  getElement("chart").open = query.get("chart") !== "closed";
  unfilteredPosition = TOP_POSITION;
  const [top = 0, cursorIndex = 0] = getIntegers("position");
  renderDimensions();
  refreshView({ top, cursorIndex });
}

const isCollapsedNode = (node) => node.children?.length > 0 && !cube.isExpanded(node);
const getVisibleDepth = () => grid.nodes.reduce((depth, node) => Math.max(depth, node.depth), -1);

export function renderStatus(message) {
  const [start, end] = grid.getSelectedRange();
  const parts = [`Showing ${grid.nodes.length.toLocaleString("en")} of ${formatCount(result.rows.length, "row")}`];
  if (cube.filterExpansion && cube.groupings.size > 1) parts.push("Totals still cover the rows that the filter hides");
  if (message || end > start) parts.push(message ?? `${formatCount(end - start, "row")} selected`);
  getElement("status").textContent = parts.join(". ");
}

// Returns the legend of one measure of a pivot, with the scale of the deepest visible level.
function createLegend({ name, fields }) {
  const legend = createElement("li");
  legend.append(createElement("strong", { textContent: name }), `by ${result.pivot.key}`);
  const scale = getScale(cube, getVisibleDepth(), fields);
  if (scale.max === undefined) return legend;
  const formatBound = (bound) => formatNumber(String(Number(bound.toPrecision(6))), { isGrouped: true });
  const gradient = createElement("span", { className: "gradient" });
  gradient.style.setProperty("--size", getHeat(scale, scale.high));
  const lowLabel = `${scale.min < scale.low ? "≤ " : ""}${formatBound(scale.low)}`;
  legend.append(createElement("span", { textContent: lowLabel, className: "bound" }), gradient);
  legend.append(formatBound(scale.high));
  if (scale.max > scale.high)
    legend.append(createElement("span", { className: "swatch" }), `up to ${formatBound(scale.max)}`);
  if (scale.hasNegative) legend.append(createElement("span", { className: "swatch negative" }), "negative");
  return legend;
}

// Renders the cube's rows, and moves to `position` if it is given.
function refreshView(position) {
  grid.reloadRows();
  getElement("drill").hidden = cube.levels.length < 2;
  getElement("drill-up").ariaDisabled = getVisibleDepth() < 1;
  getElement("drill-down").ariaDisabled = !grid.nodes.some(isCollapsedNode);
  getElement("legend").replaceChildren(...heatGroups.map(createLegend));
  getElement("empty").hidden = grid.nodes.length > 0;
  getElement("empty").textContent = cube.filterExpansion
    ? `No rows match “${filterInput.value.trim()}”.`
    : "The result has no rows.";
  renderStatus();
  if (position) grid.setPosition(position);
  saveState();
}

export function applyFilter() {
  if (!cube.filterExpansion) unfilteredPosition = grid.getPosition();
  cube.setFilter(filterInput.value);
  refreshView(cube.filterExpansion ? TOP_POSITION : unfilteredPosition);
}

function setDimensions(dimensions) {
  cube.setDimensions(dimensions);
  cube.setFilter(filterInput.value);
  unfilteredPosition = TOP_POSITION;
  renderDimensions();
  refreshView(TOP_POSITION);
}

function createMoveButton(key, step) {
  const other = cube.dimensions[cube.dimensions.indexOf(key) + step];
  const swapped = cube.dimensions.map((field) => (field === key ? other : field === other ? key : field));
  const side = step < 0 ? "left" : "right";
  const label = `Move ${result.fields[key].name} ${side}`;
  const onclick = () => other === undefined || setDimensions(swapped);
  return createElement(
    "button",
    { id: `${side}-${key}`, textContent: step < 0 ? "‹" : "›", title: label, onclick },
    { "aria-label": label, "aria-disabled": other === undefined },
  );
}

function createDimensionItem(key) {
  const [isSelected, toggledDimensions] = [cube.dimensions.includes(key), cube.getToggledDimensions(key)];
  const disabled = !toggledDimensions;
  const checkbox = createElement("input", { id: `use-${key}`, type: "checkbox", checked: isSelected, disabled });
  checkbox.onchange = () => setDimensions(toggledDimensions);
  const label = createElement("label", { title: disabled ? "The result has no totals without it. Use --cube." : "" });
  label.append(checkbox, result.fields[key].name);
  const item = createElement("li", { className: isSelected ? "" : "off" });
  item.append(label, ...(isSelected ? [createMoveButton(key, -1), createMoveButton(key, 1)] : []));
  return item;
}

function renderDimensions() {
  const keys = [...cube.dimensions, ...result.keys.filter((key) => !cube.dimensions.includes(key))];
  replaceChildren(getElement("dimensions"), keys.map(createDimensionItem));
}

// Numeric measures sort descending first. A second call reverses the order, and a third restores the original order.
export function sortByField(field) {
  const firstSign = result.fields[field].isNumber && !result.keys.includes(field) ? -1 : 1;
  const sign = cube.sort?.field === field ? -cube.sort.sign : firstSign;
  cube.sort = cube.sort?.field === field && sign === firstSign ? null : { field, sign };
  unfilteredPosition = TOP_POSITION;
  refreshView(TOP_POSITION);
}

export function changeDepth(step) {
  const maxDepth = Math.max(getVisibleDepth(), 0);
  const minCollapsedDepth = grid.nodes
    .filter(isCollapsedNode)
    .reduce((depth, node) => Math.min(depth, node.depth), maxDepth);
  cube.expandToDepth((step > 0 ? minCollapsedDepth : maxDepth) + step);
  refreshView();
}

export function toggleCurrentRow() {
  const node = grid.nodes[grid.cursorIndex];
  if (!node?.children?.length) return;
  cube.toggleNode(node);
  refreshView();
}
