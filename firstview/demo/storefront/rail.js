// The panel that shows the latest list, with its reasons and how long it took.

import { addressOf, catalog, money, picture } from "./catalog.js";
import { $, fill, h } from "./dom.js";

const calm = matchMedia("(prefers-reduced-motion: reduce)");
const state = { consent: false, status: "off", list: null, latency: null, since: null };

// Lists that another tab causes answer nothing done here.
addEventListener("blur", () => (state.since = null));

export const rail = {
  /** Call on an action. A session gets no list before its first view, so a later action starts it again. */
  startClock() {
    state.since = performance.now();
  },

  showConsent(consent) {
    state.consent = consent;
    drawState();
  },

  showStatus(status) {
    state.status = status;
    // Time spent connecting is not the recommender's.
    if (status === "live") state.since &&= performance.now();
    drawState();
  },

  showList(list) {
    if (list?.revision !== state.list?.revision) {
      // A new socket first gets the stored list, which answers nothing done on this page.
      const answers =
        list && list.trigger !== "welcome" && state.since && list.timestamp >= performance.timeOrigin;
      state.latency = answers ? performance.now() - state.since : null;
      if (answers) state.since = null;
    }
    state.list = list;
    drawItems(list?.items ?? []);
    drawState();
  },
};

function drawState() {
  const { consent, status, list, latency } = state;
  const live = [
    latency === null ? "Live" : `Updated in ${Math.round(latency)} ms`,
    list?.fallback && " · fallback",
  ];
  fill($("#status"), { off: "Off", connecting: "Connecting", live }[status]).className = status;
  fill($("#rail-title"), list?.trigger === "welcome" ? "Buy again" : "Picked for you");
  $("#unseen").hidden = !list || list.trigger === "welcome";
  $("#hint").hidden = Boolean(list?.items.length);
  fill(
    $("#hint"),
    consent
      ? "Open any product and your picks appear here. Or sign in first, to be welcomed back as a regular."
      : "Picks are off. Allow them under Privacy choices, and they will follow your visit.",
  );
}

/** Products that stay slide to their new place, and new ones fade in. */
function drawItems(items) {
  const places = new Map(
    [...$("#picks").children].map((row) => [row.dataset.sku, row.getBoundingClientRect()]),
  );
  fill($("#picks"), items.map(row));
  if (calm.matches) return;
  for (const row of $("#picks").children) {
    const [from, to] = [places.get(row.dataset.sku), row.getBoundingClientRect()];
    const start = from
      ? { translate: `${from.x - to.x}px ${from.y - to.y}px` }
      : { translate: "16px 0", opacity: 0 };
    row.animate([start, { translate: "0 0", opacity: 1 }], { duration: 350, easing: "ease-out" });
  }
}

function row({ sku, reason }) {
  const product = catalog.product(sku);
  return h(
    "li",
    { "data-sku": sku },
    h(
      "a",
      { href: addressOf(sku) },
      picture(product),
      h("strong", product.title),
      h("span", catalog.has(sku) && money(product.price)),
      h("small", reason.text),
    ),
  );
}
