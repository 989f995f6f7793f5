import type { CallContext, Endpoint } from "../../ir/backend.js";
import { FerryError, quote, quoteAll, readingReply } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import { soleSignature, UNKNOWN_MODEL } from "../../ir/signature.js";
import type { Address } from "../../transport/address.js";
import { GrpcClient } from "../../transport/grpc-client.js";
import { upstreamError } from "../../transport/upstream-error.js";
import { decodeContent, encodeContent, settleScalars } from "./messages.js";
import { decodeApi } from "./metadata.js";
import { CALL, type InferenceApi, SERVICE_METADATA } from "./wire.js";

export function connectGrpc(address: Address, limits: Limits): Endpoint {
  const client = new GrpcClient(address, limits);
  return {
    carries: new Set(),
    async infer({ model, inputs, keyed, signature }, context): ReturnType<Endpoint["infer"]> {
      const request = { api_name: model, ...encodeContent(inputs, keyed || signature?.keyedInputs) };
      const reply = await client.unary(CALL, request, context).catch(rethrowCallError);
      const content = readingReply(() => decodeContent(reply, limits));
      return { outputs: settleScalars(content.values, signature?.outputs), keyed: content.keyed };
    },
    async describe({ model }, context): ReturnType<Endpoint["describe"]> {
      const api = await findApi(client, model, context);
      return api ? { signatures: soleSignature(decodeApi(api)), platform: "bentoml" } : UNKNOWN_MODEL;
    },
    async status({ model }, context): ReturnType<Endpoint["status"]> {
      await findApi(client, model, context);
      return { versions: [{ version: "1", state: "available" }] };
    },
    list: async (context) => (await listApis(client, context))?.map(({ name }) => name) ?? [],
    close: async () => client.close(),
  };
}

/** Undefined from a server that is up but cannot tell: BentoML before 1.0.12, or a sidecar that lists no models. */
async function listApis(
  client: GrpcClient,
  context: CallContext,
): Promise<readonly InferenceApi[] | undefined> {
  try {
    return (await client.unary(SERVICE_METADATA, {}, context)).apis;
  } catch (error) {
    if (error instanceof FerryError && ["UNIMPLEMENTED", "FAILED_PRECONDITION"].includes(error.code))
      return undefined;
    throw error;
  }
}

async function findApi(
  client: GrpcClient,
  model: string,
  context: CallContext,
): Promise<InferenceApi | undefined> {
  const apis = await listApis(client, context);
  if (!apis) return undefined;
  const api = apis.find(({ name }) => name === model);
  if (api) return api;
  throw upstreamError(
    "NOT_FOUND",
    `the upstream has no API ${quote(model)}; it has ${quoteAll(apis.map(({ name }) => name))}`,
  );
}

function rethrowCallError(error: unknown): never {
  if (!(error instanceof FerryError)) throw error;
  // This comes as INTERNAL or UNKNOWN, depending on the server's interceptors.
  if (error.message.includes("'api_name' is not defined in")) throw upstreamError("NOT_FOUND", error.message);
  // This comes as INVALID_ARGUMENT, but is about the handler's output.
  if (error.message.includes("Unsupported dtype")) throw upstreamError(error.code, error.message, "upstream");
  throw error;
}
