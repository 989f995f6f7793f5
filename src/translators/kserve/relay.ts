// Relays calls to a KServe upstream, whichever transport it has: what its dialect lacks, and what its failures mean.

import { LRUCache } from "lru-cache";
import type { CallContext, Endpoint, Relay, StreamReply } from "../../ir/backend.js";
import type { InferRequest, ModelRef } from "../../ir/call.js";
import { FerryError } from "../../ir/error.js";
import type { RelayedCall } from "../../ir/relay/relayed-call.js";
import { NO_SIGNATURE, selectSignature } from "../../ir/signature.js";
import { BOUNDED_KEYS } from "../../support/bounded-keys.js";
import { type Eventually, promised } from "../../support/eventually.js";
import { headersKey } from "../../support/headers-key.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { DIALECTS, type Dialect } from "./dialect.js";
import { interpretError } from "./error-rules.js";
import { v1Call } from "./rest/v1-routes.js";
import { unpadOutputs } from "./unpad-outputs.js";
import { RPC } from "./wire.js";

/** What a request may use that a server may lack, each with the test of whether a server has it. */
const EXTRAS = {
  binaryInputs: ({ binary }: Dialect) => binary,
  unlabelledJson: ({ jsonNeedsLabel }: Dialect) => !jsonNeedsLabel,
  bfloat16: ({ bfloat16 }: Dialect) => bfloat16,
  classification: ({ classification = false }: Dialect) => classification,
  gzip: ({ compressions }: Dialect) => compressions.includes("gzip"),
  deflate: ({ compressions }: Dialect) => compressions.includes("deflate"),
  looseIndex: ({ strictJson }: Dialect) => !strictJson,
  modelConfig: ({ config = false }: Dialect) => config,
  index: ({ listing }: Dialect) => listing === "index",
  version: ({ versions }: Dialect) => versions !== "none",
};
export type Extra = keyof typeof EXTRAS;

/** The sidecar takes version 0 for the default if there is no such version, and reports a model that has no versions as version 1. */
const HELPED_VERSIONS = ["0", "1"];
const VERSIONS_FRESH_MS = 5000;
/** How a health route says no over REST: Triton and MLServer with 400, KServe and OVMS with 503. */
export const NOT_READY = [400, 503];

/** The names of the extras that are `used`. */
export function extrasOf(used: Partial<Record<Extra, boolean>>): Extra[] {
  return (Object.keys(used) as Extra[]).filter((name) => used[name]);
}

export function hasHelpedVersion({ version = "" }: ModelRef): boolean {
  return HELPED_VERSIONS.includes(version);
}

/** The parts of an endpoint that relaying asks. */
interface Server extends Pick<Endpoint, "describe"> {
  send: Relay["send"];
  dialectOf(context: CallContext): Eventually<Dialect>;
  listedVersions(ref: ModelRef, context: CallContext): Promise<readonly string[]>;
}

export function kserveRelay(server: Server): Relay {
  const { send, dialectOf, listedVersions } = server;
  const versions = new LRUCache<string, readonly string[]>({
    max: 1000,
    ttl: VERSIONS_FRESH_MS,
    ...BOUNDED_KEYS,
  });

  async function hasVersion(ref: ModelRef, context: CallContext): Promise<boolean> {
    const key = `${headersKey(context.headers)}:${ref.model}`;
    const known = versions.get(key);
    const listed = known ?? (await listedVersions(ref, context));
    if (!known && listed.length > 0) versions.set(key, listed);
    return listed.length === 0 || listed.includes(ref.version as string);
  }

  return {
    send: (request, call, context, stream) =>
      send(request, call, context, stream).catch(async (error: unknown) => {
        if (!(error instanceof FerryError) || !error.reply) throw error;
        if (call.kind === "readiness" && NOT_READY.includes(error.reply.status)) return error.reply;
        throw await meaningOf(error, call, server, context);
      }),
    async takes({ uses = [], ref }, context): Promise<boolean> {
      const dialect = await dialectOf(context);
      if (!uses.every((name) => EXTRAS[name as Extra](dialect))) return false;
      return !ref || !hasHelpedVersion(ref) || dialect.versions !== "index" || hasVersion(ref, context);
    },
    asTranslated: async (response, { signature }, context) =>
      (await dialectOf(context)).padsOutputs ? unpadOutputs(response, signature) : response,
    locate: async (request, context) => ((await dialectOf(context)).v1Routes ? v1Call(request) : undefined),
    async streamReader(context): Promise<(message: Uint8Array) => StreamReply> {
      const dialect = await dialectOf(context);
      return (message) => readStreamReply(message, dialect);
    },
  };
}

/** The caller gets the server's reply as it is, unless its text was lost and the dialect can work that out. */
async function meaningOf(
  error: FerryError,
  { ref, decoder }: RelayedCall,
  { dialectOf, describe }: Server,
  context: CallContext,
): Promise<FerryError> {
  const { errors } = await promised(() => dialectOf(context)).catch(() => DIALECTS.generic);
  const isTextLost = error.reply?.statusText === error.message && /with no text/.test(error.message);

  async function explainable(): Promise<Partial<InferRequest>> {
    const signature = (ref && selectSignature(await describe(ref, context))) ?? NO_SIGNATURE;
    const [request] = (await decoder?.requests(signature)) ?? [];
    return { ...request, signature };
  }

  const meant = interpretError(
    error,
    errors,
    isTextLost ? await explainable().catch(() => ({})) : { model: ref?.model },
  ) as FerryError;
  const reply = isTextLost && error.reply ? { ...error.reply, statusText: meant.message } : error.reply;
  return meant.with({ reply });
}

function readStreamReply(message: Uint8Array, { bareStream, errors }: Dialect): StreamReply {
  try {
    if (bareStream) return { id: RPC.modelInfer.response.decode(message).id, isLast: undefined };
    const { error_message, infer_response } = RPC.modelStreamInfer.response.decode(message);
    // The wrapper has no code, so the dialect's rules work it out from the text.
    const failure = error_message
      ? interpretError(upstreamError("UNKNOWN", error_message), errors, {})
      : undefined;
    return {
      id: infer_response?.id ?? "",
      isLast: infer_response?.parameters?.triton_final_response?.bool_param ?? true,
      failure: failure as FerryError | undefined,
    };
  } catch {
    // The caller may read what the sidecar cannot.
    return { id: "", isLast: undefined };
  }
}
