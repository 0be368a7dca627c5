// Plots of the gateway's history, which holds one moment a second.

import { h, svg } from "./dom.js";
import { clock, number } from "./format.js";

const SHORTEST_MS = 60_000;
const RECENT_MOMENTS = 5;

const fallbackShare = ({ fallbacks, lists }) => (lists ? Math.min(100, (100 * fallbacks) / lists) : null);
const PLOTS = [
  { title: "Traffic", unit: "a second", least: 2, lines: { events: (m) => m.events, lists: (m) => m.lists } },
  { title: "Event to push", unit: "ms", least: 10, lines: { p50: (m) => m.p50, p99: (m) => m.p99 } },
  { title: "Lag", unit: "records waiting", least: 10, lines: { lag: (m) => m.lag } },
  { title: "Fallback share", unit: "% of lists", least: 10, lines: { fallbacks: fallbackShare } },
];

export const plots = (history) => PLOTS.map((each) => plot(each, history.map(smoothed)));

/** Workers report their counts on beats of their own, so one second can miss a report and the next get two. */
function smoothed(moment, n, history) {
  const recent = history.slice(Math.max(0, n + 1 - RECENT_MOMENTS), n + 1);
  const rates = ["events", "lists", "fallbacks"].map((name) => [
    name,
    mean(recent.map((each) => each[name])),
  ]);
  return { ...moment, ...Object.fromEntries(rates) };
}

function plot({ title, unit, least, lines }, history) {
  const end = history.at(-1)?.time ?? Date.now();
  const start = Math.min(history[0]?.time ?? end, end - SHORTEST_MS);
  const top = roundUp(Math.max(least, ...Object.values(lines).flatMap((line) => history.map(line))));
  const place = (moment, value) => [(100 * (moment.time - start)) / (end - start), 100 - (100 * value) / top];
  const shapes = Object.values(lines).map((line, n) =>
    svg(`g.series-${n}`, stretches(history, line, place).map(curve)),
  );
  const legend = Object.entries(lines).map(([name, line], n) =>
    h(`span.series-${n}`, h("b", number(mean(history.slice(-RECENT_MOMENTS).map(line)), 1)), name),
  );
  return h(
    "figure.panel",
    h("figcaption", h("h2", title), h("span.muted", unit)),
    h("p.legend", legend),
    h(
      "div.plot",
      h(
        "div.y",
        [top, top / 2, 0].map((tick) => h("span", number(tick, 1))),
      ),
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title },
        svg("path.rules", { d: "M0 0H100M0 50H100M0 100H100" }),
        shapes.reverse(),
      ),
      h("div.x", h("span", clock(start)), h("span", clock(end))),
    ),
  );
}

/** A second with nothing to measure leaves a gap, not a zero. */
function stretches(history, line, place) {
  const all = [[]];
  for (const moment of history) {
    if (line(moment) == null) all.push([]);
    else all.at(-1).push(place(moment, line(moment)));
  }
  return all.filter((points) => points.length);
}

function curve(points) {
  const d = `M${points[0]}L${points.join(" ")}`;
  return [svg("path.area", { d: `${d}V100H${points[0][0]}Z` }), svg("path.line", { d })];
}

/** Which model served when, as a strip over the same minutes as the plots. */
export function modelsView({ model, history }) {
  const spells = [];
  for (const moment of history) {
    // What follows the plus sign counts a version's refreshes, which come too often to draw.
    const version = moment.model?.split("+")[0];
    if (!spells.length || spells.at(-1).version !== version)
      spells.push({ version, time: moment.time, seconds: 0 });
    spells.at(-1).seconds++;
  }
  const spell = ({ version = "none", time, seconds }) =>
    h("span", { "--seconds": seconds, title: `${version} from ${clock(time)}` }, version);
  return [h("h2", "Model in use"), h("code", model ?? "none"), h("div.spells", spells.map(spell))];
}

function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

function mean(values) {
  const known = values.filter((value) => value != null);
  return known.length ? known.reduce((sum, value) => sum + value) / known.length : null;
}
