// The running experiment's report.

import { h } from "./dom.js";
import { number, percent, signed, table, words } from "./format.js";

export function experimentView({ name, confidence, arms, claims, rejected, warnings }) {
  const reach = Math.max(
    0.01,
    ...claims.flatMap(({ low, high }) => [Math.abs(low), Math.abs(high)]).filter(isFinite),
  );
  const arm = (each) => [
    each.name,
    percent(each.share),
    number(each.sessions),
    number(each.orders),
    percent(each.conversion),
    percent(each.clicks),
    number(each.order_value, 2),
  ];
  const claim = (each) => [
    each.arm,
    words(each.outcome),
    signed(each.lift, percent),
    interval(each, reach),
    [
      h(`span.tag.${verdict(each)}`, each.significant ? "significant" : "no claim"),
      h("span.muted", each.reason),
    ],
  ];
  return [
    h("h2", `Experiment: ${name}`),
    warnings.map((warning) => h("p.warning", warning)),
    table(
      ["Arm", "Split", "Sessions", "Orders", "Conversion", "Clicked a pick", "Median order"],
      arms.map(arm),
    ),
    h("h3", `Against ${arms[0].name}`),
    table(["Arm", "Outcome", "Lift", `${percent(confidence)} interval`, "Verdict"], claims.map(claim)),
    rejected.length > 0 && [
      h("h3", "Left out"),
      table(
        ["Rows", "Count", "Reason"],
        rejected.map(({ rows, count, reason }) => [rows, number(count), reason]),
      ),
    ],
  ];
}

const verdict = ({ significant, lift }) => (!significant ? "plain" : lift > 0 ? "good" : "bad");

/** All intervals share one scale, with no change in the middle. */
function interval(claim, reach) {
  if (claim.low == null || claim.high == null) return "–";
  const at = (lift) => `${50 + (50 * lift) / reach}%`;
  return [
    h(`span.interval.${verdict(claim)}`, {
      "--low": at(claim.low),
      "--high": at(claim.high),
      "--lift": at(claim.lift),
    }),
    `${signed(claim.low, percent)} to ${signed(claim.high, percent)}`,
  ];
}
