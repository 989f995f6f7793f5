// Holds one direction of a call to `limits.transferTimeoutMs`.
import { FerryError } from "../../../ir/error.js";
import type { AdmissionLimits } from "../../admission.js";

export class TransferTimer {
  readonly #timeoutMs: number;
  readonly #onLate: (error: FerryError) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor({ transferTimeoutMs }: AdmissionLimits, onLate: (error: FerryError) => void) {
    this.#timeoutMs = transferTimeoutMs;
    this.#onLate = onLate;
  }

  /** A timer that is running goes on as it is, so a trickle of bytes gains no time. */
  start(): void {
    this.#timer ??= setTimeout(() => this.#onLate(late(this.#timeoutMs)), this.#timeoutMs);
  }

  restart(): void {
    if (this.#timer) this.#timer.refresh();
    else this.start();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

function late(timeoutMs: number): FerryError {
  const message = `a message was not transferred within ${timeoutMs} ms (limits.transferTimeoutMs)`;
  return new FerryError("DEADLINE_EXCEEDED", message);
}
