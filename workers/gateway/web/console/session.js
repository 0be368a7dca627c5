// One session: what it did, what it was shown, and why.

import { h } from "./dom.js";
import { clock, number, signed, table, words } from "./format.js";

export function sessionView({ steps, list, candidates, funnel, titles }) {
  const title = (name) => (Object.hasOwn(titles, name) ? titles[name] : name);
  const subject = ({ type, value }) =>
    type === "search" ? `“${value}”` : type === "page" ? value : title(value);
  const step = (each) =>
    h("li", h("time", clock(each.timestamp)), h("span.tag", each.type), h("span", subject(each)));
  const item = ({ sku, reason }) => h("li", title(sku), h("small", reason.text));
  const most = Math.max(1, ...Object.values(funnel));
  const stage = ([name, count]) =>
    h("li", { "--share": count / most }, h("span", words(name)), h("b", number(count)));
  const about = [words(list.trigger), list.model, list.arm, list.fallback && "fallback"]
    .filter(Boolean)
    .join(" · ");
  const candidate = ({ product, score, sources, contributions }, n) => [
    n + 1,
    title(product),
    score.toFixed(3),
    ranks(sources),
    pushes(contributions),
  ];
  return [
    h(
      "div.columns",
      h("div", h("h3", "Events, latest first"), h("ol.steps", steps.toReversed().map(step))),
      h("div", h("h3", `List: ${about}`), h("ol.items", list.items.map(item))),
      h("div", h("h3", "Products left after each step"), h("ol.funnel", Object.entries(funnel).map(stage))),
    ),
    h("h3", `${candidates.length} candidates, as the model ranks them now`),
    h(
      "div.candidates",
      table(
        ["#", "Product", "Score", "Rank in each source", "Main contributions"],
        candidates.map(candidate),
      ),
    ),
  ];
}

function ranks(sources) {
  const best = Object.entries(sources).sort((a, b) => a[1] - b[1]);
  return best.map(([name, rank]) => h("span.tag", words(name), h("b", rank)));
}

function pushes(contributions) {
  return Object.entries(contributions).map(([name, value]) =>
    h(
      `span.tag.${value < 0 ? "bad" : "good"}`,
      words(name),
      h(
        "b",
        signed(value, (size) => size.toFixed(2)),
      ),
    ),
  );
}
