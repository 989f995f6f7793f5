import { type CallContext, contextWith } from "../../ir/backend.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { type ErrorCode, FerryError } from "../../ir/error.js";
import { unlessAborted } from "../../support/call-signal.js";
import { type Clock, SYSTEM_CLOCK } from "../../support/clock.js";
import type { Eventually } from "../../support/eventually.js";
import { DIALECTS, type Dialect, detectDialect } from "./dialect.js";
import type { ServerMetadata } from "./wire.js";

/** Another kind of server may take over an address without a call having failed. */
const FRESH_MS = 10_000;

export const NO_ANSWER: readonly ErrorCode[] = ["UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"];
/** These codes come from one call's own deadline, caller or credentials, so another call must ask the server again. */
const CALLERS_OWN_FAILURES: readonly ErrorCode[] = [
  "DEADLINE_EXCEEDED",
  "CANCELLED",
  "UNAUTHENTICATED",
  "PERMISSION_DENIED",
];

export function hasCode(error: unknown, codes: readonly ErrorCode[]): error is FerryError {
  return error instanceof FerryError && codes.includes(error.code);
}

/** Asks a server which dialect it speaks, on behalf of one call at a time, until it has answered. */
export function dialectDetector(
  ask: (context: CallContext) => Promise<ServerMetadata>,
  clock: Clock = SYSTEM_CLOCK,
): (context: CallContext) => Eventually<Dialect> {
  let detection: Promise<Dialect> | undefined;
  let known: Dialect | undefined;
  let askedMs = 0;

  async function detect(context: CallContext): Promise<Dialect> {
    while (detection) {
      try {
        return await unlessAborted(detection, context.signal);
      } catch (error) {
        if (context.signal.aborted || !hasCode(error, CALLERS_OWN_FAILURES)) throw error;
      }
    }
    askedMs = clock.now();
    // A refusal for want of memory would pass for a server that tells nothing of itself.
    detection = ask(contextWith(context, { memory: undefined }))
      .then((metadata) => (known = detectDialect(metadata)))
      .finally(() => {
        detection = undefined;
      });
    return detection;
  }

  return (context) => {
    // No call waits for this, and a failure keeps what was known.
    if (known && !detection && clock.now() - askedMs >= FRESH_MS)
      within(LOOKUP_TIMEOUT_MS, { ...backgroundContext(), headers: context.headers }, clock, detect).catch(
        () => {},
      );
    return (
      known ??
      detect(context).catch((error: unknown) => {
        if (!hasCode(error, NO_ANSWER)) return DIALECTS.generic;
        // The call that waited for this was not sent.
        const { code, message, fault, turnedAway, cause } = error;
        throw new FerryError(code, message, { fault, turnedAway, cause });
      })
    );
  };
}
