import { FerryError } from "../ir/error.js";

export interface AdmissionLimits {
  readonly maxInFlightCalls: number;
  readonly maxInFlightBytes: number;
  /** For one request or reply to cross the wire. A model's time is no part of it. */
  readonly transferTimeoutMs: number;
  /** For a connection that has no call on it. */
  readonly idleTimeoutMs: number;
}

export const DEFAULT_ADMISSION: AdmissionLimits = {
  maxInFlightCalls: 1024,
  maxInFlightBytes: 256 * 2 ** 20,
  transferTimeoutMs: 60_000,
  idleTimeoutMs: 300_000,
};

/** A probe's request is a service name at most. Anything more is counted like any other request. */
const PROBE_FREE_BYTES = 1024;

/** One call's share of the bounds. */
export interface Ticket {
  /** Comes before the bytes are buffered, and throws if there is no room for them. */
  charge(bytes: number): void;
  refund(bytes: number): void;
  /** Gives everything back. It may be called more than once, and a later charge throws. */
  close(): void;
}

/** The work in flight on all the listeners of a sidecar. */
export class Admission {
  readonly limits: AdmissionLimits;
  #calls = 0;
  #bytes = 0;

  constructor(limits: AdmissionLimits) {
    this.limits = limits;
  }

  get inFlight(): { readonly calls: number; readonly bytes: number } {
    return { calls: this.#calls, bytes: this.#bytes };
  }

  /** Throws if there is no room for a call. A probe always gets in, so that a busy sidecar is not taken for dead. */
  admit(isProbe = false): Ticket {
    const { maxInFlightCalls, maxInFlightBytes } = this.limits;
    if (!isProbe && this.#calls >= maxInFlightCalls)
      throw busy(`${maxInFlightCalls} calls`, "maxInFlightCalls");
    const [calls, freeBytes] = isProbe ? [0, PROBE_FREE_BYTES] : [1, 0];
    this.#calls += calls;
    let isOpen = true;
    let heldBytes = 0;
    const add = (bytes: number): void => {
      heldBytes += bytes;
      this.#bytes += bytes;
    };
    return {
      charge: (bytes) => {
        if (!isOpen) throw new FerryError("CANCELLED", "the call has ended");
        // A call that is alone may pass the bound: no retry could ever get it in otherwise.
        const mayPass = this.#bytes === heldBytes || heldBytes + bytes <= freeBytes;
        if (!mayPass && this.#bytes + bytes > maxInFlightBytes)
          throw busy(`${maxInFlightBytes} bytes`, "maxInFlightBytes");
        add(bytes);
      },
      refund: (bytes) => {
        if (isOpen) add(-bytes);
      },
      close: () => {
        if (!isOpen) return;
        isOpen = false;
        this.#calls -= calls;
        add(-heldBytes);
      },
    };
  }
}

function busy(bound: string, key: keyof AdmissionLimits): FerryError {
  const message = `the sidecar is at its limit of ${bound} in flight (limits.${key}); try again later`;
  return new FerryError("RESOURCE_EXHAUSTED", message);
}
