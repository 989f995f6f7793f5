// Calls a KServe v2 upstream over gRPC. ../endpoint.ts applies the server's dialect.

import type { CallContext } from "../../../ir/backend.js";
import type { ModelRef } from "../../../ir/call.js";
import { readingReply } from "../../../ir/error.js";
import type { Limits } from "../../../ir/limits.js";
import { charged } from "../../../ir/memory/charge.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import { andThen, promised } from "../../../support/eventually.js";
import type { Address } from "../../../transport/address.js";
import { GrpcClient } from "../../../transport/grpc/client/client.js";
import { upstreamError } from "../../../transport/upstream-error.js";
import type { Dialect } from "../dialect.js";
import type { Client } from "../endpoint.js";
import { type ModelInferRequest, type ModelInferResponse, type ModelRequest, RPC } from "../wire.js";
import { decodeResponse, encodeRequest } from "./messages.js";

/** MLServer's method has the same name as Triton's and another reply type. */
const BARE_STREAM: typeof RPC.modelStreamInfer = {
  ...RPC.modelStreamInfer,
  response: {
    ...RPC.modelStreamInfer.response,
    decode: (bytes) => ({ error_message: "", infer_response: RPC.modelInfer.response.decode(bytes) }),
  },
};

export function grpcClient(address: Address, limits: Limits, stream = false): Client {
  const channel = new GrpcClient(address, limits);

  /** One stream for each call, so that deadlines, headers and cancelling stay the call's own. */
  async function streamed(
    request: ModelInferRequest,
    context: CallContext,
    { bareStream }: Dialect,
  ): Promise<ModelInferResponse> {
    const rpc = bareStream ? BARE_STREAM : RPC.modelStreamInfer;
    function decode(bytes: Uint8Array): ReturnType<typeof rpc.response.decode> {
      context.memory?.charge(bytes.length);
      return charged(context, () => rpc.response.decode(bytes));
    }
    const method = { ...rpc, response: { ...rpc.response, decode } };
    let reply: ModelInferResponse | undefined;
    for await (const { error_message, infer_response } of channel.bidiStream(method, [request], context)) {
      // The wrapper has no code, so the dialect's rules work it out from the text.
      if (error_message) throw upstreamError("UNKNOWN", error_message);
      if (reply)
        throw upstreamError(
          "UNIMPLEMENTED",
          "the model streams several replies to one request, and a call can return only one",
        );
      // A decoded message has every field.
      reply = (infer_response as ModelInferResponse | null) ?? undefined;
    }
    if (!reply) throw upstreamError("INTERNAL", "the upstream ended the stream without a reply");
    return reply;
  }

  return {
    transport: "grpc",
    serverLive: async (context) => (await channel.unary(RPC.serverLive, {}, context)).live,
    serverMetadata: (context) => channel.unary(RPC.serverMetadata, {}, context),
    modelReady: async (ref, context) =>
      (await channel.unary(RPC.modelReady, modelRequest(ref), context)).ready,
    modelMetadata: (ref, context) => channel.unary(RPC.modelMetadata, modelRequest(ref), context),
    modelConfig: async (ref, context) =>
      (await channel.unary(RPC.modelConfig, modelRequest(ref), context)).config ?? undefined,
    readyModels: async (context, { listing }) =>
      listing === "index" ? (await channel.unary(RPC.repositoryIndex, { ready: true }, context)).models : [],
    infer: (request, context, dialect) =>
      promised(() =>
        andThen(
          inSlices(context, () => encodeRequest(request)),
          (message) =>
            stream ? streamed(message, context, dialect) : channel.unary(RPC.modelInfer, message, context),
        ),
      ).then((reply) => inSlices(context, () => readingReply(() => decodeResponse(reply, limits)))),
    servesInference: (_model, context) =>
      channel.hasMethod(stream ? RPC.modelStreamInfer : RPC.modelInfer, context),
    relay: (request, _call, context, replies) => channel.relay(request, context, replies),
    close: async () => channel.close(),
  };
}

function modelRequest({ model, version = "" }: ModelRef): ModelRequest {
  return { name: model, version };
}
