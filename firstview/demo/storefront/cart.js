// The cart, as quantities by SKU. Tabs share it.

const KEY = "shop:cart";
const MOST = 99;

const announce = () => dispatchEvent(new Event("cartchange"));
addEventListener("storage", ({ key }) => key === KEY && announce());

export const cart = {
  lines: () => JSON.parse(localStorage.getItem(KEY) ?? "{}"),
  count: () => Object.values(cart.lines()).reduce((sum, quantity) => sum + quantity, 0),

  change(sku, by) {
    const lines = cart.lines();
    lines[sku] = Math.min((lines[sku] ?? 0) + by, MOST);
    if (lines[sku] <= 0) delete lines[sku];
    localStorage.setItem(KEY, JSON.stringify(lines));
    announce();
  },

  empty() {
    localStorage.removeItem(KEY);
    announce();
  },
};
