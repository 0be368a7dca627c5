export type EventType = "view" | "cart" | "remove" | "purchase" | "search" | "page";

export interface EventFields {
  sku?: string;
  query?: string;
  query_vector?: number[];
  /** Sent without its query string and fragment. A `page` event defaults to the page's path. */
  url?: string | URL;
  price?: number;
  quantity?: number;
}

export interface Item {
  sku: string;
  /** Orders the items. It is not a probability. */
  score: number;
  /** `text` is a sentence for the shopper and can hold product titles: show it as text, never as HTML. */
  reason: { cause: string; text: string; sku?: string };
}

/** A whole list, which replaces the one before it. */
export interface List {
  session_id: string;
  timestamp: number;
  revision: number;
  trigger: "first_view" | "update" | "welcome";
  model: string;
  fallback: boolean;
  items: Item[];
  arm?: string;
}

/** What this page wants in its lists. */
export interface Filter {
  limit?: number;
  exclude?: string[];
  /** Only products that the visitor has not seen in this session. */
  unseen?: boolean;
  /** Only this category path and those below it. */
  category?: string;
}

/** The answer of `POST /v1/sessions`. */
export interface Grant {
  session_id: string;
  token: string;
  expires_in: number;
  now?: number;
}

/** `off` before consent and between sessions. */
export type Status = "off" | "connecting" | "live";

export interface Options {
  /** Gets each list, and null when the session behind the last one has ended. */
  onList?: (list: List | null) => void;
  onStatus?: (status: Status) => void;
  filter?: Filter;
  /** The gateway's address. By default, where this module came from. */
  gateway?: string;
  /** Asks the shop's backend for a session whenever one is needed. By default, sessions are anonymous. */
  newSession?: () => Promise<Grant>;
}

export interface Client {
  /** Call with true on every page once the visitor agrees. False stops every tab and erases what was stored. */
  consent(given: boolean): void;
  /** Stamps an event and keeps it until the gateway acknowledges it. Without consent, it is dropped. */
  track(type: EventType, fields?: EventFields): void;
  /** Uses a session that the shop's backend named or tied to a user, in every tab. */
  adopt(grant: Grant): void;
  /** Ends the session in every tab. The next event starts a new one. */
  logout(): void;
  /** Replaces the filter. The latest list comes again under the new one. */
  setFilter(filter: Filter): void;
  /** The session, for the shop's backend to tie to a user or report a purchase in. */
  readonly session: { session_id: string; token: string } | null;
}

export function createClient(options?: Options): Client;
