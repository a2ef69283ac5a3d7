// A decision's forecast: its consequences, uncertainties and blast radius.
import { h } from "../dom.js";
import { percent, sentence, words } from "../format.js";
import { bar, card, chips, facts, table } from "../parts.js";

const withoutFigure = { NOT_MODELED: "Not modelled: unknown, not zero", NOT_APPLICABLE: "Not applicable", UNQUANTIFIED: "Unquantified" };

const gap = (state) => h(state === "NOT_APPLICABLE" ? "span.quiet" : "span.unknown", h("span", withoutFigure[state] ?? words(state)));

function consequence(name, c) {
  if (c.state !== "MODELED") return [name, h("span.quiet", sentence(name)), gap(c.state), "", "", ""];
  const tone = c.expected_bp >= 5000 ? "bad" : c.expected_bp >= 2500 ? "warn" : "accent";
  return [name, h("strong", sentence(name)),
    h("div.measure", bar(tone, c.expected_bp / 1e4, (c.impact_bp - c.expected_bp) / 1e4), h("strong", percent(c.expected_bp))),
    percent(c.impact_bp), percent(c.probability_bp),
    [words(c.reversibility), c.mitigation && h("div.quiet", `${words(c.mitigation.name)}: impact ${percent(c.mitigation.residual_impact_bp)}`)]];
}

export function consequences(forecast, dimensions) {
  const rank = (name) => forecast.consequences[name].expected_bp ?? (forecast.consequences[name].state === "NOT_MODELED" ? -1 : -2);
  return card("Forecast", "expected = impact × probability; the pale bar is the impact",
    table("forecast", ["Consequence.tight", "Expected.lead", "Impact.number", "Probability.number", "Reversal"],
      dimensions.toSorted((x, y) => rank(y) - rank(x)).map((name) => consequence(name, forecast.consequences[name]))));
}

export const uncertainty = (forecast, names) => card("Uncertainty", "", facts(...names.map((name) => {
  const { state, bp } = forecast.uncertainty[name];
  return [sentence(name), state === "MEASURED" ? h("div.measure", bar("accent", bp / 1e4), h("span", percent(bp))) : gap(state)];
})));

export const blastRadius = ({ blast_radius: radius }) =>
  card("Blast radius", radius.truncated ? "incomplete: the analysis stopped at its limit" : "may be incomplete",
    facts(...["known", "likely", "possible", "unknown"].map((ring) => [sentence(ring), chips(radius[ring]) || h("span.quiet", "none found")])));
