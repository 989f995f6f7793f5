// What a KServe upstream does whichever transport it has: learn the server's dialect, and apply it.

import {
  type CallContext,
  contextWith,
  type Endpoint,
  type Feature,
  type ModelStatus,
  type Relay,
} from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { type ErrorCode, FerryError, quote, unsupported } from "../../ir/error.js";
import { charged } from "../../ir/memory/charge.js";
import { type ModelInfo, UNKNOWN_MODEL, withSignatures } from "../../ir/signature.js";
import { amend } from "../../support/amend.js";
import { andThen, promised } from "../../support/eventually.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { DIALECTS, type Dialect, type DialectName } from "./dialect.js";
import { dialectDetector, hasCode, NO_ANSWER } from "./dialect-detector.js";
import { type InputRules, type ListedModel, withInputRules } from "./discovery.js";
import { interpretError } from "./error-rules.js";
import { type ContentTypes, inDialect } from "./in-dialect.js";
import { decodeMetadata } from "./metadata.js";
import { kserveRelay } from "./relay.js";
import { unpadOutputs } from "./unpad-outputs.js";
import type { ModelMetadata, ServerMetadata } from "./wire.js";

/** The protocol's calls over one transport. */
export interface Client {
  readonly transport: keyof Dialect["parameters"];
  serverLive(context: CallContext): Promise<boolean>;
  serverMetadata(context: CallContext): Promise<ServerMetadata>;
  modelReady(ref: ModelRef, context: CallContext): Promise<boolean>;
  modelMetadata(ref: ModelRef, context: CallContext): Promise<ModelMetadata>;
  modelConfig(ref: ModelRef, context: CallContext): Promise<InputRules | undefined>;
  /** None where the dialect has no listing over this transport. */
  readyModels(context: CallContext, dialect: Dialect): Promise<readonly ListedModel[]>;
  infer(request: InferRequest, context: CallContext, dialect: Dialect): Promise<InferResponse>;
  servesInference(model: string, context: CallContext): Promise<boolean>;
  relay: Relay["send"];
  close(): Promise<void>;
}

type Send<Ref, T> = (ref: Ref, dialect: Dialect) => Promise<T>;

export function kserveEndpoint(client: Client, settings: ContentTypes & { dialect?: DialectName }): Endpoint {
  const named: Dialect | undefined = settings.dialect && DIALECTS[settings.dialect];
  const dialectOf = named ? (): Dialect => named : dialectDetector(client.serverMetadata);

  async function readyModels(context: CallContext): Promise<readonly ListedModel[]> {
    return (await client.readyModels(context, await dialectOf(context)).catch(ignoringRefusal)) ?? [];
  }

  async function listedVersions({ model }: ModelRef, context: CallContext): Promise<string[]> {
    // This may follow a failed inference, whose reply is the one that the caller gets the headers of.
    const lookup = contextWith(context, { onReplyHeaders: undefined });
    return (await readyModels(lookup)).filter(({ name }) => name === model).map(({ version }) => version);
  }

  function call<Ref extends ModelRef, T>(ref: Ref, context: CallContext, send: Send<Ref, T>): Promise<T> {
    return promised(() => andThen(dialectOf(context), (dialect) => callIn(dialect, ref, context, send)));
  }

  /** A model without versions is reported as version 1, so callers may ask for that one. */
  function callIn<Ref extends ModelRef, T>(
    dialect: Dialect,
    ref: Ref,
    context: CallContext,
    send: Send<Ref, T>,
  ): Promise<T> {
    const attempt = (version: string | undefined): Promise<T> =>
      promised(() => send(version === ref.version ? ref : amend(ref, { version }), dialect)).catch(
        (error: unknown) => Promise.reject(interpretError(error, dialect.errors, ref)),
      );
    if (dialect.versions === "none" && ref.version !== undefined && ref.version !== "1")
      throw unsupported(
        `the upstream has no model versions, so it cannot serve version ${quote(ref.version)}`,
      );
    const first = attempt(dialect.versions === "none" ? undefined : ref.version);
    if (dialect.versions !== "index" || ref.version !== "1") return first;
    return first.catch(async (error: unknown) => {
      if (hasCode(error, ["NOT_FOUND"]) && (await listedVersions(ref, context)).includes(""))
        return attempt(undefined);
      throw error;
    });
  }

  function infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
    return call(request, context, (sent, dialect) => {
      const response = charged(context, () =>
        client.infer(inDialect(sent, dialect, client.transport, settings), context, dialect),
      );
      return dialect.padsOutputs ? response.then((padded) => unpadOutputs(padded, sent.signature)) : response;
    });
  }

  function describe(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    return call(ref, context, async (sent, dialect) => {
      const metadata = await client.modelMetadata(sent, context).catch(ignoring("UNIMPLEMENTED"));
      if (!metadata) return UNKNOWN_MODEL;
      const listed = dialect.versions === "index" ? (await listedVersions(ref, context)).filter(Boolean) : [];
      const stated = decodeMetadata(ref, listed.length > 0 ? { ...metadata, versions: listed } : metadata);
      const info = dialect.completeSignature ? withSignatures(stated, dialect.completeSignature) : stated;
      const rules = dialect.config && (await client.modelConfig(sent, context).catch(ignoringRefusal));
      return rules ? withInputRules(info, rules) : info;
    });
  }

  async function status(ref: ModelRef, context: CallContext): Promise<ModelStatus> {
    const ready = await call(ref, context, async (sent, { readyHidesUnknown }) => {
      if (await client.modelReady(sent, context)) return true;
      if (readyHidesUnknown) await describe(ref, context).catch(ignoring("UNAVAILABLE"));
      return false;
    });
    if (!ready) {
      const error = "the upstream does not have the model ready";
      return { versions: [{ version: ref.version ?? "1", state: "loading", error }] };
    }
    // Only metadata tells which versions are the ready ones.
    const versions = ref.version
      ? [ref.version]
      : (await describe(ref, context).catch(ignoring("NOT_FOUND")))?.versions;
    return { versions: (versions ?? ["1"]).map((version) => ({ version, state: "available" })) };
  }

  async function list(context: CallContext): Promise<string[]> {
    // A server that answers that it has no such call is up.
    const live = await client.serverLive(context).catch(ignoring("UNIMPLEMENTED", "NOT_FOUND"));
    if (live === false) throw upstreamError("UNAVAILABLE", "the upstream says that it is not live");
    return [...new Set((await readyModels(context)).map(({ name }) => name))];
  }

  return {
    carries: new Set<Feature>(["versions", "sequences", "parameters"]),
    infer,
    describe,
    status,
    list,
    servesInference: client.servesInference,
    decodesImages: async (_ref, context) => (await dialectOf(context)).decodesImages ?? false,
    relay: kserveRelay({ send: client.relay, dialectOf, describe, listedVersions }),
    close: client.close,
  };
}

function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, codes)) throw error;
    return undefined;
  };
}

/** Extensions are often switched off or blocked by a gateway, and calls work without them. */
function ignoringRefusal(error: unknown): undefined {
  if (!(error instanceof FerryError) || NO_ANSWER.includes(error.code)) throw error;
  return undefined;
}
