import { h, svg } from "../dom.js";
import { count, percent, plural, sentence } from "../format.js";
import { card, code, empty, facts, heading, table, tile } from "../parts.js";

const x = (bp) => 56 + bp * 0.04;
const y = (bp) => 420 - bp * 0.04;

function plot(bins) {
  const most = Math.max(...bins.map((bin) => bin.trials));
  return svg("svg.plot", { viewBox: "0 0 480 470", role: "img", "aria-label": "Observed frequency against forecast probability. The table of bins has the same figures." },
    [0, 2500, 5000, 7500, 1e4].map((bp) => [
      svg("path.grid", { d: `M${x(0)} ${y(bp)}H${x(1e4)}M${x(bp)} ${y(0)}V${y(1e4)}` }),
      svg("text", { x: x(0) - 8, y: y(bp) + 4, "text-anchor": "end" }, percent(bp)),
      svg("text", { x: x(bp), y: y(0) + 26, "text-anchor": "middle" }, percent(bp))]),
    svg("path.ideal", { d: `M${x(0)} ${y(0)}L${x(1e4)} ${y(1e4)}` }),
    svg("text", { x: x(300), y: y(9300) }, "↑ happens more often than forecast"),
    svg("text", { x: x(9700), y: y(500), "text-anchor": "end" }, "happens less often than forecast ↓"),
    svg("text", { x: x(5000), y: 466, "text-anchor": "middle" }, "Forecast"),
    svg("text", { transform: `translate(12 ${y(6250)}) rotate(-90)`, "text-anchor": "middle" }, "Observed"),
    bins.filter((bin) => bin.trials).map((bin) => [
      svg("path.miss", { d: `M${x(bin.forecast_bp)} ${y(bin.forecast_bp)}V${y(bin.observed_bp)}` }),
      svg("circle", { cx: x(bin.forecast_bp), cy: y(bin.observed_bp), r: 4 + 7 * Math.sqrt(bin.trials / most) },
        svg("title", `${plural(bin.trials, "trial")}: forecast ${percent(bin.forecast_bp)}, observed ${percent(bin.observed_bp)}`))]));
}

function drift({ drift: d, drifting }) {
  if (d.earlier < 10) return tile("Drift", "Too early", "too few outcomes to tell");
  return tile("Drift", drifting ? "Drifting" : "None found", `worse than forecast: ${d.recent_surprises} of the latest ${d.recent}, ${d.earlier_surprises} of ${count(d.earlier)} earlier`);
}

const binRow = (bin) => [bin.from_bp, `${bin.from_bp / 100}–${percent(bin.from_bp + 1000)}`, count(bin.trials),
  ...[bin.forecast_bp, bin.observed_bp].map((bp) => (bin.trials ? percent(bp) : "–"))];

const scored = (c) => [
  h("dl.tiles", tile("Scored outcomes", count(c.scored), "in the tenant's corpus"),
    tile("Brier score", c.brier_bp === undefined ? "–" : (c.brier_bp / 1e4).toFixed(4), "0 is perfect; always 50% scores 0.25"),
    tile("Material divergences", count(c.material), "seen, though forecast under 10%"), drift(c)),
  h("div.columns", card("Forecast against observed", "a larger dot has more trials", plot(c.bins)),
    h("div", card("Bins", "few trials say little", table("bins", ["Bin", "Trials.number", "Forecast.number", "Observed.number"], c.bins.map(binRow))),
      card("Outcomes", "", facts(...["AS_PREDICTED", "OVER_PREDICTED", "UNDER_PREDICTED", "NOT_OBSERVED"].map((name) => [sentence(name), count(c.classes[name] ?? 0)]))))),
];

export default {
  title: "Calibration",
  load: (_, get) => get("calibration"),
  draw: ({ data }) => [
    heading("Calibration"),
    h("p.lede", "Where forecasts are well calibrated, effects are observed about as often as forecast, and the dots lie on the diagonal."),
    data.scored ? scored(data) : h("section.card", empty("No outcome has been scored yet.", "Only an outcome that says what was observed is scored, such as those of ", code("cainctl exec"), ".")),
  ],
};
