// What a KServe upstream does whichever transport it has: learn the server's dialect, and apply it.
import type { CallContext, Endpoint, Feature, ModelStatus } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { type ErrorCode, FerryError, invalid, quote, tensorLabel, unsupported } from "../../ir/error.js";
import { type ModelInfo, UNKNOWN_MODEL } from "../../ir/signature.js";
import type { Parameters } from "../../ir/value.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { DIALECTS, type Dialect, type DialectName, detectDialect, type NumberParameters } from "./dialect.js";
import { decodeMetadata } from "./metadata.js";
import { joinRequestParameters, parameterLabel } from "./parameters.js";
import type { ModelMetadata, ServerMetadata } from "./wire.js";

/** The protocol's calls over one transport. */
export interface Client {
  readonly transport: keyof Dialect["parameters"];
  serverLive(context: CallContext): Promise<boolean>;
  serverMetadata(context: CallContext): Promise<ServerMetadata>;
  modelReady(ref: ModelRef, context: CallContext): Promise<boolean>;
  modelMetadata(ref: ModelRef, context: CallContext): Promise<ModelMetadata>;
  infer(request: InferRequest, context: CallContext, dialect: Dialect): Promise<InferResponse>;
  close(): Promise<void>;
}

const NO_ANSWER: readonly ErrorCode[] = ["UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED"];

export function kserveEndpoint(client: Client, dialectName: DialectName | undefined): Endpoint {
  let known: Dialect | undefined = dialectName && DIALECTS[dialectName];

  /** Until one succeeds each call asks for itself, so that no call fails because another was cancelled. */
  async function dialectOf(context: CallContext): Promise<Dialect> {
    try {
      known ??= detectDialect(await client.serverMetadata(context));
      return known;
    } catch (error) {
      if (!hasCode(error, NO_ANSWER)) return DIALECTS.generic;
      // The call that waited for this was not sent.
      throw new FerryError(error.code, error.message, { fault: error.fault, cause: error.cause });
    }
  }

  async function call<Ref extends ModelRef, T>(
    ref: Ref,
    context: CallContext,
    send: (ref: Ref, dialect: Dialect) => Promise<T>,
  ): Promise<T> {
    const dialect = await dialectOf(context);
    try {
      return await send(dialect.versions ? ref : unversioned(ref), dialect);
    } catch (error) {
      throw interpreted(error, dialect);
    }
  }

  function infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
    return call(request, context, (sent, dialect) => {
      checkParameters(sent, dialect.parameters[client.transport]);
      const outputs = [...new Map(sent.outputs?.map((output) => [output.name, output])).values()];
      return client.infer({ ...sent, outputs }, context, dialect);
    });
  }

  async function describe(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    const metadata = await call(ref, context, (sent) =>
      client.modelMetadata(sent, context).catch(ignoring("UNIMPLEMENTED")),
    );
    return metadata ? decodeMetadata(ref, metadata) : UNKNOWN_MODEL;
  }

  async function status(ref: ModelRef, context: CallContext): Promise<ModelStatus> {
    if (!(await call(ref, context, (sent) => client.modelReady(sent, context)))) {
      return {
        versions: [
          {
            version: ref.version ?? "1",
            state: "loading",
            error: "the upstream does not have the model ready",
          },
        ],
      };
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
    return [];
  }

  return {
    carries: new Set<Feature>(["versions", "sequences", "parameters"]),
    infer,
    describe,
    status,
    list,
    close: client.close,
  };
}

function hasCode(error: unknown, codes: readonly ErrorCode[]): error is FerryError {
  return error instanceof FerryError && codes.includes(error.code);
}

function ignoring(...codes: ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, codes)) throw error;
    return undefined;
  };
}

function interpreted(error: unknown, { errors }: Dialect): unknown {
  if (!(error instanceof FerryError) || !error.sent) return error;
  const rule = errors.find(({ code = error.code, text }) => code === error.code && text.test(error.message));
  return rule ? upstreamError(rule.means ?? error.code, error.message, rule.fault) : error;
}

/** A model without versions is reported as version 1, so callers may ask for that one. */
function unversioned<Ref extends ModelRef>(ref: Ref): Ref {
  if (ref.version === undefined || ref.version === "1") return { ...ref, version: undefined };
  throw unsupported(`the upstream has no model versions, so it cannot serve version ${quote(ref.version)}`);
}

function checkParameters(request: InferRequest, allowed: NumberParameters): void {
  checkNumbers(joinRequestParameters(request), "the request", allowed);
  for (const { name, parameters } of [...request.inputs, ...(request.outputs ?? [])]) {
    if (parameters) checkNumbers(parameters, tensorLabel(name), allowed);
  }
}

function checkNumbers(
  parameters: Parameters,
  owner: string,
  { integers: [min, max], floats }: NumberParameters,
): void {
  for (const [key, value] of parameters) {
    if (typeof value === "number" && !floats)
      throw invalid(`${parameterLabel(key, owner)} is a float, which this upstream cannot read`);
    if (typeof value === "bigint" && (value < min || value > max))
      throw invalid(
        `${parameterLabel(key, owner)} is outside ${min} to ${max}, the integers that this upstream can read`,
      );
  }
}
