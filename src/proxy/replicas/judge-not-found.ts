// NOT_FOUND may be a server's word that it lacks a model, or a model's own answer to one call. Only the first is an outage.
import { type Backend, type CallContext, contextWith, isReady } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../ir/deadline.js";
import { FerryError, toFerryError } from "../../ir/error.js";
import type { Clock } from "../../support/clock.js";

/** What a gateway or a web framework says of a path that it has no route for. */
const NO_ROUTE =
  /^(?:the upstream answered (?:HTTP 404|NOT_FOUND.*)|(?:404:? )?(?:page )?not found|default backend - 404|no route\b.*)$/i;

/**
 * Gives a failure back as the caller's own if it is NOT_FOUND and nothing shows that `server` lacks the model. Nothing
 * then answers in the model's place.
 */
export async function judgeNotFound<Thrown>(
  error: Thrown,
  server: Pick<Backend, "status">,
  { model, version, label }: ModelRef,
  { headers, signal, deadlineMs }: CallContext,
  clock: Clock,
): Promise<Thrown | FerryError> {
  if (!(error instanceof FerryError) || error.code !== "NOT_FOUND") return error;
  if (error.fault !== "upstream" || error.turnedAway) return error;
  // The caller is to get the reply headers of its call, and not those of this lookup.
  const lookup = contextWith(backgroundContext(), { headers, signal, deadlineMs });
  const status = await within(LOOKUP_TIMEOUT_MS, lookup, clock, (bounded) =>
    server.status({ model, version, label }, bounded),
  ).catch(toFerryError);
  const isMissing =
    status instanceof FerryError
      ? status.code === "NOT_FOUND" || NO_ROUTE.test(error.message)
      : status.isAssumed
        ? NO_ROUTE.test(error.message)
        : !isReady(status);
  return error.with(isMissing ? { turnedAway: "noModel" } : { fault: "caller" });
}
