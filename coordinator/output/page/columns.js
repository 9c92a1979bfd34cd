// The widths of the columns, and the scales of their bars and heat maps.
import { formatNumber, parseNumber, result } from "./cells.js";

const SAMPLE_ROWS = 500;
const MAX_TEXT_WIDTH = 420;
const MIN_BAR_WIDTH = 130;
const MAX_KEY_FRACTION = 0.6; // of the grid's width
const OUTLIER_MARGIN = 0.15; // the part of a heat map's colour range that is reserved for outliers

const sampleStep = Math.ceil(result.rows.length / SAMPLE_ROWS);
const sample = result.rows.filter((_, index) => index % sampleStep === 0).concat(result.rows.slice(-1));
const textMeasurer = document.createElement("canvas").getContext("2d");
textMeasurer.font = `600 14px ${getComputedStyle(document.body).fontFamily}`;
const measureText = (text) => Math.ceil(textMeasurer.measureText(text).width);

// The columns of a pivot that share a measure share a scale.
export const heatGroups = (result.pivot?.measures ?? []).map((name) => ({ name, fields: [] }));

// Text is measured in a sample and may be truncated. Numbers never are, so their width is that of the widest.
function createColumn(metadata, field) {
  const { name, isTotal, isNumber, integerWidth, decimals } = metadata;
  const isKey = result.keys.includes(field);
  const heatGroup = isKey || isTotal ? undefined : heatGroups[(field - result.keys.length) % heatGroups.length];
  heatGroup?.fields.push(field);
  const texts = isNumber ? [] : sample.map((row) => row[field]).filter((cell) => typeof cell === "string");
  const longestText = texts.reduce((a, b) => (b.length > a.length ? b : a), "(null)").slice(0, 100);
  const textWidth = Math.min(Math.max(measureText(longestText), measureText(name)), MAX_TEXT_WIDTH);
  const widestNumber = `${"8".repeat(integerWidth || 1)}${decimals ? "." : ""}${"8".repeat(decimals)}`;
  const minWidth = Math.max(textWidth, measureText(formatNumber(widestNumber, metadata))) + (isKey ? 42 : 20);
  const isRightAligned = isNumber && (!isKey || result.keys.length === result.fields.length || metadata.isInexact);
  return { fields: [field], name, isKey, isTotal, isNumber: isRightAligned, heatGroup, minWidth };
}

const allColumns = result.fields.map(createColumn);
export const getViewColumns = (cube) => [...cube.dimensions, ...cube.measures].map((field) => allColumns[field]);
export const sumMinWidths = (columns) => columns.reduce((sum, column) => sum + column.minWidth, 0);

// Returns the columns of `cube` with their positions. If the keys would push the measures out of `gridWidth`, they
// are merged into one indented column.
export function layOutColumns(cube, gridWidth) {
  let columns = getViewColumns(cube).map((column) => ({ ...column }));
  const [keys, measures] = [columns.filter(({ isKey }) => isKey), columns.filter(({ isKey }) => !isKey)];
  const keyWidthLimit = Math.min(gridWidth * MAX_KEY_FRACTION, gridWidth - (measures[0]?.minWidth ?? 0));
  const hasWideKeys = sumMinWidths(keys) > keyWidthLimit && sumMinWidths(columns) > gridWidth;
  const mergesKeys = hasWideKeys && keys.length > 0 && measures.length > 0;
  if (mergesKeys) {
    const minWidth = Math.max(Math.min(gridWidth * 0.45, keyWidthLimit), gridWidth - sumMinWidths(measures), 80);
    columns = [{ fields: cube.dimensions, isKey: true, isMerged: true, minWidth }, ...measures];
  }
  const bars = measures.filter(({ isNumber }) => isNumber && !result.pivot);
  const spareBarWidth = Math.max(0, gridWidth - sumMinWidths(columns)) / bars.length;
  for (const bar of bars) bar.minWidth = Math.max(bar.minWidth, Math.min(bar.minWidth + spareBarWidth, MIN_BAR_WIDTH));
  const widthFactor = Math.max(1, gridWidth / sumMinWidths(columns));
  let left = 0;
  for (const column of columns) {
    const width = Math.floor(column.minWidth * widthFactor * 8) / 8;
    const isBranch = cube.levels.slice(0, -1).some((level) => column.fields.includes(level.keys[0]));
    Object.assign(column, { left, width, isBranch, isPinned: column.isKey && (mergesKeys || !hasWideKeys) });
    left += width;
  }
  return columns;
}

// Returns the range of the magnitudes in `fields` of `rows`. `low` and `high` exclude outliers, by Tukey's fences
// over the distinct magnitudes, so that one extreme value leaves the colours of the others distinguishable.
function computeScale(rows, fields) {
  const numbers = Float64Array.from(rows.flatMap((row) => fields.map((field) => parseNumber(row[field]))));
  const sorted = numbers.filter(Number.isFinite).map(Math.abs).sort();
  const magnitudes = sorted.filter((magnitude, index) => magnitude !== sorted[index - 1]);
  const [q1, q3] = [0.25, 0.75].map((fraction) => magnitudes[Math.floor(fraction * (magnitudes.length - 1))]);
  const margin = magnitudes.length < 4 ? Infinity : 1.5 * (q3 - q1);
  return {
    min: magnitudes[0],
    low: magnitudes.find((magnitude) => magnitude >= q1 - margin),
    high: magnitudes.findLast((magnitude) => magnitude <= q3 + margin),
    max: magnitudes.at(-1),
    hasNegative: numbers.some((number) => number < 0),
  };
}

const scalesByRows = new WeakMap();

// Returns the scale of `fields` at level `depth` of `cube`.
export function getScale(cube, depth, fields) {
  const rows = depth < 0 ? cube.getGroupingRows([]) : cube.levels[depth].rows;
  if (!scalesByRows.has(rows)) scalesByRows.set(rows, new Map());
  const scales = scalesByRows.get(rows);
  if (!scales.has(fields[0])) scales.set(fields[0], computeScale(rows, fields));
  return scales.get(fields[0]);
}

// Returns the colour intensity of `magnitude`, from 0 to 1.
export function getHeat({ low, high, max }, magnitude) {
  if (magnitude > high) return 1;
  const fraction = high > low ? Math.max(magnitude - low, 0) / (high - low) : 0.5;
  return fraction * (max > high ? 1 - OUTLIER_MARGIN : 1);
}
