// Relays calls to a BentoML service over HTTP. Only the paths that the service declares count as inference, so a path
// is looked up in the service's own documents.

import { unescape as percentDecoded } from "node:querystring";
import type { CallContext, Relay } from "../../../ir/backend.js";
import { backgroundContext, LOOKUP_TIMEOUT_MS, within } from "../../../ir/deadline.js";
import { FerryError } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import { decoderOfOne, type RelayedCall } from "../../../ir/relay/relayed-call.js";
import type { WireRequest } from "../../../ir/relay/wire.js";
import { amend } from "../../../support/amend.js";
import { SYSTEM_CLOCK } from "../../../support/clock.js";
import { plainReply } from "../../../transport/http/body.js";
import type { HttpClient } from "../../../transport/http/client.js";
import { withoutQuery } from "../../../transport/http/match.js";
import type { RelayRule } from "../../translator.js";
import { isBarePayload } from "./messages.js";
import type { HttpApiInfo } from "./metadata.js";
import { decodeReply } from "./reply.js";
import { decodeRequest } from "./request.js";

const SCHEME = "bento+http";
const SCHEMES = [SCHEME];
/** A path that a service does not declare has its documents read again, but no more often than this. */
const REREAD_MS = 1000;
/** A path that it does declare may be given to another API. */
const PATHS_FRESH_MS = 10_000;
/** What a task has below its API's path, besides `submit`, which runs it. */
const TASK_ROUTES = ["GET status", "GET get", "POST retry", "PUT cancel"];

export const REST_RULES: readonly RelayRule[] = [
  // A class service has the first document, and one made of IO descriptors the second.
  {
    schemes: SCHEMES,
    route: /^GET \/(?<document>schema|docs)\.json$/,
    read: ({ params }) => ({ kind: "metadata", uses: [`/${params.document}.json`] }),
  },
  { schemes: SCHEMES, route: /^POST \/(?<api>[^/]+)\/?$/, read: locate },
  { schemes: SCHEMES, route: /^(?:GET|POST|PUT) \/.*\/|^POST \/$/, unservedOnly: true, read: locate },
  { schemes: SCHEMES, route: /^POST \/.*\//, read: locateShared },
  // The listener takes any such path for a model's name, but a server of any protocol may have it as a route of its own.
  {
    route: /^POST \/(?<api>[^/]+)$/,
    read: ({ params }) => ({ kind: "other", needsTransparent: true, unlessModel: params.api }),
  },
];

function locate(
  ...[request, services, context]: Parameters<RelayRule["read"]>
): Promise<RelayedCall | undefined> {
  const { params, body, plainBody = body } = request;
  return services.locate(SCHEME, amend(request, { body: plainBody }), params.api, context);
}

/** A service may give an API a path that another protocol has, such as `/v2/models/iris/infer`. */
async function locateShared(
  ...[request, services, context]: Parameters<RelayRule["read"]>
): Promise<RelayedCall | undefined> {
  const call = await locate(amend(request, { isShared: true }), services, context);
  // If the service refuses the request, it may be one of that other protocol.
  return call && { ...call, isRewritten: () => true };
}

/** What a client has read of its service. */
export interface Service {
  /** The APIs, with the document that they came from. Undefined until first read. */
  known(): { readonly apis: readonly HttpApiInfo[]; readonly document?: string } | undefined;
  read(context: CallContext): Promise<unknown>;
}

export function restRelay(client: HttpClient, service: Service, limits: Limits): Relay {
  let readAtMs = Number.NEGATIVE_INFINITY;
  let renewedAtMs = performance.now();

  async function reread(context: CallContext): Promise<void> {
    if (service.known() && performance.now() - readAtMs < REREAD_MS) return;
    await service.read(context);
    readAtMs = performance.now();
  }

  /** No call waits for this, and a failure keeps what was known. */
  function renew({ headers }: CallContext): void {
    renewedAtMs = performance.now();
    within(LOOKUP_TIMEOUT_MS, { ...backgroundContext(), headers }, SYSTEM_CLOCK, reread).catch(() => {});
  }

  function find(request: WireRequest): RelayedCall | undefined {
    const { apis = [], document } = service.known() ?? {};
    const path = percentDecoded(withoutQuery(request.path));
    const api = request.method === "POST" && apis.find((each) => each.path === path);
    return api ? apiCall(api, document === "/schema.json", request, limits) : taskCall(apis, path, request);
  }

  return {
    send: (request, _call, context, stream) => client.relay(request, context, stream),
    async takes({ uses = [] }, context): Promise<boolean> {
      if (!uses.includes(service.known()?.document as string)) await reread(context);
      return uses.includes(service.known()?.document as string);
    },
    async locate(request, context): Promise<RelayedCall | undefined> {
      const call = find(request);
      if (performance.now() - renewedAtMs > PATHS_FRESH_MS) renew(context);
      if (call || (request.isShared && service.known())) return call;
      await reread(context);
      return find(request);
    },
  };
}

/** A task's result is kept by the replica that ran it, so an API's tasks all go to one, as a sequence does. */
function taskCall(apis: readonly HttpApiInfo[], path: string, request: WireRequest): RelayedCall | undefined {
  const cut = path.lastIndexOf("/");
  const api = apis.find((each) => each.isTask && each.path === path.slice(0, cut));
  const route = `${request.method} ${path.slice(cut + 1)}`;
  const kind = route === "POST submit" ? "inference" : TASK_ROUTES.includes(route) ? "other" : undefined;
  if (!api || !kind) return undefined;
  const sequence = { id: `the tasks of ${api.name}` };
  return { schemes: SCHEMES, kind, ref: { model: api.name }, sequence, needsTransparent: isPickle(request) };
}

function apiCall(
  api: HttpApiInfo,
  isClassService: boolean,
  request: WireRequest,
  limits: Limits,
): RelayedCall {
  const { name: model, signature, path } = api;
  const body = { data: request.body, mediaType: request.headers["content-type"]?.toString() };
  const decode = (): ReturnType<typeof decodeRequest> => decodeRequest(model, body, signature, limits);

  function isOldForm(): boolean {
    try {
      return decode().isOld;
    } catch (error) {
      if (error instanceof FerryError) return false;
      throw error;
    }
  }

  // A client of one kind of service calls the other kind by the documents that the sidecar writes for it. Only a body that
  // is no JSON object can be in the old form, so no other is decoded to find out.
  const isOtherKind = isClassService
    ? !opensObject(request.body) && isOldForm()
    : isCurrentForm(api, request);
  return {
    schemes: SCHEMES,
    kind: "inference",
    ref: { model },
    needsTransparent: isOtherKind || isPickle(request),
    decoder: decoderOfOne(
      () => (path === `/${model}` ? decode().request : { ...decode().request, path }),
      async (reply) =>
        decodeReply(await plainReply(reply, limits), signature, { limits, nullIsNaN: isClassService }),
    ),
    // A service is the judge of its own arguments, and may have done its work before it refuses.
    isRewritten: () => false,
  };
}

function opensObject(body: Uint8Array): boolean {
  return body.find((byte) => byte > 0x20) === "{".charCodeAt(0);
}

/** The client of class services names itself. Other callers show the form by putting a lone tensor under a key. */
function isCurrentForm(
  { signature: { inputs, keyedInputs } }: HttpApiInfo,
  { headers, body }: WireRequest,
): boolean {
  if (String(headers["user-agent"]).startsWith("BentoML HTTP Client")) return true;
  return !isBarePayload(inputs, keyedInputs) && /^\s*\{/.test(Buffer.from(body.subarray(0, 256)).toString());
}

/** A service that reads a pickle runs whatever code it holds, so those are closed like an admin route. */
function isPickle({ headers }: WireRequest): boolean {
  return /pickle/i.test(String(headers["content-type"]));
}
