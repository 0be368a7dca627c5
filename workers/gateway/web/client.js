// The firstview browser client. Its interface is described in client.d.ts.
//
// A site's tabs share one visit through localStorage, and each keeps a socket of its own. `sync` brings this
// tab in line with what is stored, and everything else changes the store and then calls it.

const IDLE_MS = 30 * 60_000;
const TICK_MS = 1_000;
const PATIENCE_MS = 20_000;
const MAX_BACKOFF_MS = 15_000;
const MAX_WAITING = 500;
const MAX_IN_FLIGHT = 10;
const MAX_EVENT_LENGTH = 100_000;
const BAD_TOKEN = 4401;

// One key for each fact and each event, so that tabs never overwrite each other's changes.
const CONSENT = "firstview:consent";
const SESSION = "firstview:session";
const ACTIVE = "firstview:active";
const EVENT = "firstview:event:";

export function createClient(options = {}) {
  const { onList, onStatus, newSession = requestGrant } = options;
  const gateway = new URL(options.gateway ?? "..", import.meta.url).href.replace(/\/?$/, "/");
  let filter = options.filter;
  let store; // Set while the visitor consents.
  let offered; // A grant that was adopted before consent.
  let link; // The socket, its token, and the keys of the events that it has yet to acknowledge.
  let shown; // The list that was handed over last.
  let status = "off";
  let ticker, pause, asking;
  let failures = 0;
  let logouts = 0;
  let lastStamp = 0;

  const read = (key) => JSON.parse(store?.[key] ?? "null");
  const waiting = () => keysOf(store, EVENT);

  function write(key, value) {
    try {
      store[key] = JSON.stringify(value);
    } catch {
      // Storage is full, so this page goes on with a copy in memory.
      store = { ...store, [key]: JSON.stringify(value) };
    }
  }

  function consent(given) {
    if (!given) {
      erase(CONSENT);
      return logout();
    }
    store ??= openStore();
    write(CONSENT, true);
    ticker ??= setInterval(sync, TICK_MS);
    if (offered) adopt(offered);
    touch();
  }

  function track(type, fields = {}) {
    if (!touch()) return;
    // Events with one timestamp have no order, so each gets its own.
    lastStamp = Math.max(Date.now(), lastStamp + 1);
    const url = fields.url ?? (type === "page" ? location.pathname : undefined);
    const event = { ...fields, type, timestamp: lastStamp, url: url?.toString().split(/[?#]/)[0] };
    if (JSON.stringify(event).length > MAX_EVENT_LENGTH)
      return console.warn("firstview: the event is too long");
    for (const key of waiting().slice(0, 1 - MAX_WAITING)) delete store[key];
    write(`${EVENT}${lastStamp}:${Math.random()}`, event);
  }

  function adopt(grant) {
    offered = grant;
    if (!touch()) return;
    offered = undefined;
    if (![undefined, grant.session_id].includes(read(SESSION)?.id)) erase(EVENT);
    keep(grant);
  }

  function logout() {
    offered = undefined;
    endVisit();
    sync();
  }

  /** Notes that the visitor is here, and says whether they consent. */
  function touch() {
    if (!checkVisit()) return false;
    write(ACTIVE, Date.now());
    queueMicrotask(sync);
    return true;
  }

  /** Ends a visit that is idle, or whose consent was withdrawn in any tab. Says whether consent stands. */
  function checkVisit() {
    if (!store) return false;
    const consents = read(CONSENT);
    if (!consents || Date.now() - (read(ACTIVE) ?? Infinity) >= IDLE_MS) endVisit();
    if (!consents) store = ticker = clearInterval(ticker);
    return Boolean(consents);
  }

  function endVisit() {
    logouts++;
    [ACTIVE, SESSION, EVENT].forEach(erase);
  }

  /** Also reaches what earlier pages stored, even if this one has had no consent yet. */
  function erase(prefix) {
    for (const each of [store ?? {}, openStore()]) {
      for (const key of keysOf(each, prefix)) delete each[key];
    }
  }

  function keep({ session_id: id, token, expires_in, now = Date.now() }) {
    const before = read(SESSION);
    // The clock's error is fixed for a session: a resent event must keep its timestamp to count once.
    const skew = before?.id === id ? before.skew : Math.round(now - Date.now());
    write(SESSION, { id, token, skew, renewAt: Date.now() + expires_in * 500 });
  }

  function sync() {
    const visiting = checkVisit() && read(ACTIVE);
    const session = visiting ? read(SESSION) : null;
    if (link && link.id !== session?.id) hangUp();
    if (link && Date.now() > link.answerBy) backOff();
    if (visiting && !pause) {
      if (!session || Date.now() >= session.renewAt) askForGrant(session);
      if (session?.renewAt && !link) connect(session);
      if (link?.ready) send(session);
    }
    const now = !visiting ? "off" : link?.ready ? "live" : "connecting";
    if (now !== status) onStatus?.((status = now));
    if (shown && shown.session_id !== session?.id) onList?.((shown = null));
  }

  async function askForGrant(session) {
    if (asking) return;
    asking = true;
    const since = logouts;
    const needed = () => since === logouts && read(ACTIVE) && read(SESSION)?.token === session?.token;
    const ask = async () => {
      if (!needed()) return;
      const grant = await (session ? requestGrant(session.token) : newSession());
      if (!checkVisit() || !needed()) return;
      if (grant) keep(grant);
      else if (session) delete store[SESSION];
      else throw new Error("no session was granted");
    };
    try {
      await (navigator.locks && store instanceof Storage ? navigator.locks.request(SESSION, ask) : ask());
    } catch (error) {
      console.warn("firstview:", error);
      wait();
    }
    asking = false;
    sync();
  }

  /** A new session, or a fresh token for the session of `token`. Null if that token is no longer good. */
  async function requestGrant(token) {
    const response = await fetch(`${gateway}v1/sessions`, {
      method: "POST",
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.status === 401) return null;
    if (!response.ok) throw new Error(`the gateway answered ${response.status}`);
    return response.json();
  }

  function connect({ id, token }) {
    const socket = new WebSocket(`${gateway}v1/ws`.replace(/^http/, "ws"));
    link = { socket, id, sent: [], answerBy: Date.now() + PATIENCE_MS };
    socket.onopen = () => greet(token);
    socket.onmessage = ({ data }) => receive(JSON.parse(data));
    socket.onclose = ({ code, reason }) => {
      if (reason) console.warn("firstview:", reason);
      const session = read(SESSION);
      if (code === BAD_TOKEN && session && session.token === link.token)
        write(SESSION, { ...session, renewAt: 0 });
      backOff();
      sync();
    };
  }

  function greet(token) {
    Object.assign(link, { token, filter });
    link.socket.send(JSON.stringify({ ...filter, token, acks: true }));
  }

  function send({ token, skew }) {
    if (link.token !== token || link.filter !== filter) greet(token);
    for (const key of waiting()) {
      const event = read(key);
      if (link.sent.length >= MAX_IN_FLIGHT) break;
      if (!event || link.sent.includes(key)) continue;
      link.sent.push(key);
      link.answerBy ??= Date.now() + PATIENCE_MS;
      // An array tells the gateway that the block is whole, so it does not wait for more.
      link.socket.send(JSON.stringify([{ ...event, timestamp: event.timestamp + skew }]));
    }
  }

  function receive(message) {
    if (message.items) {
      if (!(message.revision < shown?.revision)) onList?.((shown = message));
      return;
    }
    if (message.status === 429 || message.status >= 500) {
      backOff();
    } else {
      if (message.error) console.warn("firstview:", message.error);
      if (message.ack) delete store[link.sent.shift()];
      if (message.ack || (message.ready && !waiting().length)) failures = 0;
      link.ready ||= message.ready;
      link.answerBy = link.sent.length || !link.ready ? Date.now() + PATIENCE_MS : undefined;
    }
    sync();
  }

  function hangUp() {
    link.socket.onopen = link.socket.onmessage = link.socket.onclose = null;
    link.socket.close();
    link = undefined;
  }

  function backOff() {
    hangUp();
    wait();
  }

  function wait() {
    const longest = Math.min(250 * 2 ** failures++, MAX_BACKOFF_MS);
    pause ??= setTimeout(resume, longest * (0.5 + Math.random() / 2));
  }

  function resume() {
    pause = clearTimeout(pause);
    sync();
  }

  addEventListener("storage", ({ key }) => [null, CONSENT, SESSION].includes(key) && sync());
  addEventListener("online", resume);
  addEventListener("pageshow", sync);

  return {
    consent,
    track,
    adopt,
    logout,
    setFilter(next) {
      filter = { ...next };
      sync();
    },
    get session() {
      const session = checkVisit() && read(SESSION);
      return session ? { session_id: session.id, token: session.token } : null;
    },
  };
}

function keysOf(store, prefix) {
  const keys = Object.keys(store).filter((key) => key.startsWith(prefix));
  return keys.sort();
}

/** Where the browser forbids storage, a visit lasts as long as its page. */
function openStore() {
  try {
    return localStorage ?? {};
  } catch {
    return {};
  }
}
