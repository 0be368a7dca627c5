// The storefront's pages. Each gives its title, its content and the event that a visit to it is.

import { cart } from "./cart.js";
import { addressOf, catalog, drawing, money, picture, sizeOf } from "./catalog.js";
import { h } from "./dom.js";

export function route(url, actions) {
  const [, section, ...rest] = url.pathname.split("/");
  const subject = decodeURIComponent(rest.join("/"));
  if (section === "p") return productPage(subject, actions);
  if (section === "c") return categoryPage(subject);
  if (section === "search") return searchPage(url.searchParams.get("q") ?? "");
  if (section === "checkout") return cartPage(actions);
  return homePage();
}

export function departments(pathname) {
  const paths = new Set(catalog.products.map(({ category }) => category.split("/").slice(0, 2).join("/")));
  return [...paths].map((path) => categoryLink(path, pathname));
}

function categoryLink(path, pathname) {
  const href = `/c/${path.toLowerCase().split("/").map(encodeURIComponent).join("/")}`;
  return h("a", { href, "aria-current": href === pathname ? "page" : undefined }, path.split("/").at(-1));
}

function grid(products) {
  const card = (product) =>
    h(
      "a.card",
      { href: addressOf(product.sku) },
      picture(product),
      h("small", product.brand),
      h("strong", product.title),
      h("span", money(product.price)),
    );
  return h("div.grid", products.map(card));
}

/** The catalog is in order of colour and kind, so a long stride mixes both. */
function assortment(products, length) {
  return [...new Set(Array.from({ length }, (_, n) => products[(n * 27) % products.length]))].filter(Boolean);
}

function homePage() {
  const hero = h(
    "section.hero",
    drawing("landscape", "0 0 900 300"),
    h("h1", "Out by dawn,", h("br"), "home by the fire."),
    h("p", "Open anything, and watch your picks follow."),
  );
  return {
    title: "Home",
    content: [hero, h("h2", "Around the shop"), grid(assortment(catalog.products, 16))],
  };
}

function categoryPage(path) {
  const products = catalog.within(path);
  const title = products[0]?.category.split("/")[path.split("/").length - 1] ?? "No such department";
  return { title, content: [h("h1", title), h("p.muted", count(products.length)), grid(products)] };
}

function searchPage(query) {
  const products = catalog.search(query);
  const content = [h("h1", `Results for “${query}”`), h("p.muted", count(products.length)), grid(products)];
  return { title: query, content, event: ["search", { query }] };
}

function productPage(sku, { add }) {
  if (!catalog.has(sku)) return { title: "Not found", content: h("h1", "We do not stock that") };
  const product = catalog.product(sku);
  const levels = product.category.split("/");
  const size = (variant) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: "sku",
        value: variant.sku,
        checked: variant.sku === sku ? "" : undefined,
      }),
      sizeOf(variant),
    );
  const onsubmit = (event) => {
    event.preventDefault();
    add(new FormData(event.target).get("sku") ?? sku);
  };
  const details = h(
    "form",
    { onsubmit },
    h(
      "p.crumbs",
      levels.map((_, depth) => categoryLink(levels.slice(0, depth + 1).join("/"))),
    ),
    h("h1", product.title),
    h("p.muted", `by ${product.brand}`),
    h("p.price", money(product.price)),
    h("p", "Plain, sturdy and made to be mended. At home on the trail, by the stove and anywhere between."),
    product.variants.length > 1 && h("fieldset", { "aria-label": "Size" }, product.variants.map(size)),
    h("button.primary", "Add to cart"),
  );
  const others = catalog.products.filter((other) => other.brand === product.brand && other !== product);
  const content = [
    h("article.product", picture(product), details),
    h("h2", `More from ${product.brand}`),
    grid(assortment(others, 8)),
  ];
  return { title: product.title, content, event: ["view", { sku }] };
}

function cartPage({ remove, buy }) {
  const lines = Object.entries(cart.lines()).map(([sku, quantity]) => {
    const { title, price = 0 } = catalog.variant(sku);
    return { sku, title, quantity, cost: price * quantity };
  });
  const row = ({ sku, title, quantity, cost }) =>
    h(
      "li",
      picture({ title }),
      h("div", h("a", { href: addressOf(sku) }, title), h("small", `Quantity ${quantity}`)),
      h("strong", money(cost)),
      h("button.quiet", { onclick: () => remove(sku) }, "Remove"),
    );
  const total = lines.reduce((sum, line) => sum + line.cost, 0);
  const pay = h(
    "p.total",
    h("span.price", `Total ${money(total)}`),
    h("button.primary", { onclick: buy }, "Buy now"),
  );
  const body = lines.length ? [h("ul.lines", lines.map(row)), pay] : h("p.muted", "Nothing in it yet.");
  return { title: "Cart", content: [h("h1", "Your cart"), body] };
}

export function receipt(total) {
  return h(
    "section.receipt",
    picture({ title: "" }),
    h("h1", "Thank you"),
    h("p.muted", `Your order came to ${money(total)}. Nothing was charged.`),
    h("a.button.primary", { href: "/" }, "Keep browsing"),
  );
}

const count = (n) => `${n} product${n === 1 ? "" : "s"}`;
