import type { Endpoint } from "../../ir/backend.js";

/** An endpoint that can be swapped for a new one without failing the calls that are on it. */
export interface Renewable {
  /** The present endpoint, which stays open until it is released. */
  hold(): Held;
  release(held: Held): void;
  renew(): void;
  close(): Promise<void>;
}

interface Held {
  readonly endpoint: Endpoint;
  /** Its calls, and one more while it takes new ones. */
  users: number;
}

export function renewable(open: () => Endpoint): Renewable {
  let current: Held = { endpoint: open(), users: 1 };

  function release(held: Held): Promise<void> | undefined {
    // Nothing more can be done for a connection that fails to close.
    return --held.users === 0 ? held.endpoint.close().catch(() => {}) : undefined;
  }

  return {
    hold(): Held {
      current.users++;
      return current;
    },
    release,
    renew(): void {
      const old = current;
      current = { endpoint: open(), users: 1 };
      void release(old);
    },
    close: async () => release(current),
  };
}
