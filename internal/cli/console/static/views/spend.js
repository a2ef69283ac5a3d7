// A mission's spend on models: a column for each day, split by model, and tables with the same figures.
import { h, svg } from "../dom.js";
import { amount, count, plural } from "../format.js";
import { card, code, table } from "../parts.js";

const colours = 5; // the models past these share one more
const dayMS = 864e5, fewestDays = 7, mostDays = 31;
const figures = ["calls", "errors", "tokens", "cost_micros"];
const figureColumns = ["Calls.number", "Errors.number", "Tokens.number", "Cost.number"];

const sum = (rows, name) => rows.reduce((total, row) => total + row[name], 0);
const cells = (rows) => figures.map((name) => amount(name, sum(rows, name)));
const modelName = (model) => (model ? code(model) : h("span.quiet", "other models"));
const swatch = (i) => svg(`svg.swatch.series${i}`, { "aria-hidden": "true" }, svg("rect", { width: "100%", height: "100%", rx: 2 }));

// days lists the dates that the chart shows, with those that had no calls.
function days(rows) {
  const times = rows.filter((row) => row.day).map((row) => Date.parse(row.day)), last = Math.max(...times);
  const n = Math.min(Math.max((last - Math.min(...times)) / dayMS + 1, fewestDays), mostDays);
  return Array.from({ length: n }, (_, i) => new Date(last - (n - 1 - i) * dayMS).toISOString().slice(0, 10));
}

// gridStep is the round number that divides the axis into at most four parts.
function gridStep(most) {
  const least = Math.max(most / 4, 1), power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

// Positions across are percentages, so that the chart fits any width and its text keeps its size.
function chart(rows, measure, seriesOf) {
  const dates = days(rows), byDay = Map.groupBy(rows, (row) => row.day);
  const most = Math.max(1, ...dates.map((day) => sum(byDay.get(day) ?? [], measure))), step = gridStep(most), lines = Math.ceil(most / step);
  const x = (i) => `${(100 * i) / dates.length}%`, y = (n) => 190 - (170 * n) / (lines * step), labelEvery = Math.ceil(dates.length / 5);
  const ticks = Array.from({ length: lines + 1 }, (_, i) => i * step);
  function column(day, i) {
    let top = 0;
    return svg("g", { "data-key": day },
      (byDay.get(day) ?? []).filter((row) => row[measure]).toSorted((a, b) => seriesOf(a.model) - seriesOf(b.model)).map((row) =>
        svg(`rect.series${seriesOf(row.model)}`, { x: x(i + 0.15), width: x(0.7), y: y((top += row[measure])), height: y(0) - y(row[measure]) },
          svg("title", `${day}, ${row.model || "other models"}: ${amount(measure, row[measure])}, ${plural(row.calls, "call")}`))),
      (dates.length - 1 - i) % labelEvery === 0 && svg("text", { x: x(i + 0.5), y: 208, "text-anchor": "middle" }, day.slice(5)));
  }
  const label = `${measure === "tokens" ? "Tokens" : "Cost"} of model calls for each day from ${dates[0]} to ${dates.at(-1)}. The tables that follow have the same figures.`;
  return h("div.chart", { role: "img", "aria-label": label },
    svg("svg", { width: 10 + 7 * Math.max(...ticks.map((n) => amount(measure, n).length)) },
      ticks.map((n) => svg("text", { x: "100%", dx: -6, y: y(n) + 4, "text-anchor": "end" }, amount(measure, n)))),
    svg("svg", { width: "100%" }, ticks.map((n) => svg("line", { x2: "100%", y1: y(n), y2: y(n) })), dates.map(column)));
}

export function spend(rows) {
  // A subscription has no prices, so its calls are charged only tokens.
  const measure = sum(rows, "cost_micros") ? "cost_micros" : "tokens";
  const models = [...Map.groupBy(rows, (row) => row.model)].sort(([a, as], [b, bs]) => !a - !b || sum(bs, measure) - sum(as, measure));
  const seriesOf = (model) => (model ? Math.min(models.findIndex(([name]) => name === model), colours) : colours);
  return card("Model spend", `${amount("cost_micros", sum(rows, "cost_micros"))} and ${count(sum(rows, "tokens"))} tokens in ${plural(sum(rows, "calls"), "call")}`,
    h("figure.spend", h("figcaption.quiet", `${measure === "tokens" ? "Tokens" : "Cost"} by day, in UTC`), chart(rows, measure, seriesOf)),
    table("spending", ["Model.lead", ...figureColumns], models.map(([model, its]) => [`=${model}`, [swatch(seriesOf(model)), modelName(model)], ...cells(its)])),
    h("details.days", h("summary", "By day"), table("spending", ["Day.tight", "Model.lead", ...figureColumns],
      rows.toReversed().map((row) => [`${row.day} ${row.model}`, row.day || "earlier", modelName(row.model), ...cells([row])]))));
}
