// Ties the storefront to firstview: consent, events, login and lists.

import { cart } from "./cart.js";
import { catalog } from "./catalog.js";
import { $, fill, h } from "./dom.js";
import { departments, receipt, route } from "./pages.js";
import { rail } from "./rail.js";

const CHOICE = "shop:consent";
const PICKS = 6;

const shop = await (await fetch("/api/shop")).json();
const { createClient } = await import(`${shop.gateway}/v1/client.js`);
const filter = () => ({ limit: PICKS, unseen: $("#unseen input").checked });
const firstview = createClient({
  filter: filter(),
  newSession: () => post("/api/session"),
  onList: rail.showList,
  onStatus: rail.showStatus,
});

async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function track(type, fields) {
  if (type !== "page") rail.startClock();
  firstview.track(type, fields);
}

const actions = {
  add(sku) {
    cart.change(sku, 1);
    track("cart", { sku });
    toast(`${catalog.variant(sku).title} is in your cart`);
  },
  remove(sku) {
    cart.change(sku, -Infinity);
    track("remove", { sku });
    draw();
  },
  buy: toasting(async () => {
    rail.startClock();
    // The backend reports the purchase. A browser's word for it is not enough.
    const { total } = await post("/api/orders", { token: firstview.session?.token, lines: cart.lines() });
    cart.empty();
    fill($("main"), receipt(total));
  }),
};

function draw() {
  const page = route(new URL(location), actions);
  document.title = `${page.title} · Trail & Hearth`;
  fill($("main"), page.content);
  fill($("nav"), departments(location.pathname));
  return page;
}

function visit() {
  const { event } = draw();
  track(...(event ?? ["page"]));
}

function go(address) {
  history.pushState(null, "", address);
  scrollTo(0, 0);
  visit();
}

function applyChoice() {
  const choice = localStorage.getItem(CHOICE);
  $("#consent").hidden = choice !== null;
  if (choice) firstview.consent(choice === "yes");
  rail.showConsent(choice === "yes");
}

function choose(choice) {
  localStorage.setItem(CHOICE, choice);
  applyChoice();
  visit();
}

async function signInOrOut() {
  shop.user = (await post(shop.user ? "/api/logout" : "/api/login")).user;
  drawHeader();
  if (!shop.user) {
    firstview.logout();
    return toast("Signed out. Your next click starts a new visit.");
  }
  if (localStorage.getItem(CHOICE) === "yes") {
    firstview.adopt(await post("/api/session", { token: firstview.session?.token }));
  }
  toast(`Signed in as ${shop.user}, a generated regular`);
}

function drawHeader() {
  fill($("#account"), shop.user ? "Sign out" : ["Sign in", h("span.wide", " as a regular")]);
  fill($("#cart"), "Cart", cart.count() > 0 && h("span.count", cart.count()));
}

function toast(text) {
  fill($("#toast"), text).hidden = false;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => ($("#toast").hidden = true), 2500);
}

function toasting(action) {
  return () => action().catch((error) => toast(error.message));
}

$("#accept").onclick = () => choose("yes");
$("#decline").onclick = () => choose("no");
$("#privacy").onclick = () => ($("#consent").hidden = false);
$("#account").onclick = toasting(signInOrOut);
$("#unseen input").onchange = () => firstview.setFilter(filter());
$("#search").onsubmit = (event) => {
  event.preventDefault();
  const query = event.target.q.value.trim();
  if (query) go(`/search?${new URLSearchParams({ q: query })}`);
};
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
});
addEventListener("popstate", visit);
addEventListener("cartchange", drawHeader);
addEventListener("storage", ({ key }) => key === CHOICE && applyChoice());
addEventListener("focus", async () => {
  shop.user = (await (await fetch("/api/shop")).json()).user;
  drawHeader();
});

catalog.load(shop.products);
drawHeader();
applyChoice();
visit();
