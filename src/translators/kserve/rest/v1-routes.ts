// KServe's own server also has a v1 protocol. Its paths are TF Serving's, but a model takes and gives any JSON there.
// A request does not show which of the two its caller speaks, so it is relayed only to a transparent upstream.

import type { RelayedCall } from "../../../ir/relay/relayed-call.js";
import type { WireRequest } from "../../../ir/relay/wire.js";
import { withoutQuery } from "../../../transport/http/match.js";
import type { RelayRule } from "../../translator.js";

const SCHEME = "kserve+http";
const ROUTE = /^(?:GET|POST) \/v1\/models\/(?<model>[^/:]+)(?::predict|:explain)?$/;

/** The upstream is asked, because other servers of this scheme lack these routes and need the calls translated. */
export const V1_RULE: RelayRule = {
  route: ROUTE,
  read: (request, { locate }, context) => locate(SCHEME, request, request.params.model, context),
};

/** The call that a request which has matched `V1_RULE` is. */
export function v1Call({ method, path }: WireRequest): RelayedCall | undefined {
  const model = ROUTE.exec(`${method} ${withoutQuery(path)}`)?.groups?.model;
  if (model === undefined) return undefined;
  return {
    schemes: [SCHEME],
    kind: method === "GET" ? "readiness" : "inference",
    ref: { model: decodeURIComponent(model) },
    needsTransparent: true,
  };
}
