import { h } from "./dom.js";

const NONE = "–";

export const number = (value, digits = 0) =>
  value?.toLocaleString("en-US", { maximumFractionDigits: digits }) ?? NONE;
export const percent = (share) => (share == null ? NONE : `${number(share * 100, 1)}%`);
export const signed = (value, format) =>
  value == null ? NONE : `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;
export const words = (name) => name.replaceAll("_", " ");
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

export function table(headings, rows) {
  return h(
    "div.scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          headings.map((heading) => h("th", heading)),
        ),
      ),
      h(
        "tbody",
        rows.map((cells) =>
          h(
            "tr",
            cells.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
  );
}
