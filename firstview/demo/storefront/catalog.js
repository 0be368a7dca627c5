// The shop's products, and their pictures. A product has one variant for each size.

import { h, svg } from "./dom.js";

// Each of these is a drawing in pictures.svg.
const KINDS =
  `backpack bottle boots socks tent sleeping headlamp stove jacket beanie skillet knife kettle beans mug
  blanket candle lamp planter watering`.split(/\s+/);
const COLOURS = {
  trail: "#d9743f",
  summit: "#3f74a8",
  harbor: "#2f5a78",
  meadow: "#8aa851",
  alpine: "#c2453d",
  cedar: "#3f7a5c",
  canyon: "#bd6146",
  fjord: "#35919a",
  ember: "#e09a2f",
  tundra: "#8a7fa8",
};
const SIZES = ["S", "M", "L"];
const SIZE = / \((\w+)\)$/;

const bySku = new Map();

export const catalog = {
  products: [],

  load(variants) {
    const byGroup = new Map();
    const rank = (variant) => SIZES.indexOf(sizeOf(variant));
    for (const variant of variants) {
      const group = variant.group_id ?? variant.sku;
      if (!byGroup.has(group)) byGroup.set(group, productOf(variant));
      byGroup.get(group).variants.push(variant);
      bySku.set(variant.sku, byGroup.get(group));
    }
    catalog.products = [...byGroup.values()];
    for (const product of catalog.products) product.variants.sort((a, b) => rank(a) - rank(b));
  },

  has: (sku) => bySku.has(sku),
  // A product that was posted to the gateway can be recommended without being in this catalog.
  product: (sku) => bySku.get(sku) ?? productOf({ sku }),
  variant: (sku) => ({ title: sku, ...bySku.get(sku)?.variants.find((variant) => variant.sku === sku) }),
  within: (path) =>
    catalog.products.filter(({ category }) => `${category}/`.toLowerCase().startsWith(`${path}/`)),

  search(query) {
    const words = query.toLowerCase().split(/\s+/);
    const text = ({ title, category, brand }) => `${title} ${category} ${brand}`.toLowerCase();
    return catalog.products.filter((product) => words.every((word) => text(product).includes(word)));
  },
};

function productOf({ sku, title = sku, category = "", brand = "", price = 0 }) {
  return { sku, title: title.replace(SIZE, ""), category, brand, price, variants: [] };
}

export const sizeOf = ({ title, sku }) => title?.match(SIZE)?.[1] ?? sku;
export const money = (amount = 0) => amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
export const addressOf = (sku) => `/p/${encodeURIComponent(sku)}`;

export function picture({ title }) {
  const words = title.toLowerCase().split(" ");
  const kind = KINDS.find((each) => words.includes(each)) ?? "parcel";
  return h("span.picture", { "--a": COLOURS[words[0]] ?? COLOURS.cedar }, drawing(kind, "0 0 120 120"));
}

export function drawing(name, viewBox) {
  return svg("svg", { viewBox, "aria-hidden": true }, svg("use", { href: `/pictures.svg#${name}` }));
}
