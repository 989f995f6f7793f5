import type { CallContext } from "../../ir/backend.js";
import type { InferRequest, InferResponse, ModelRef } from "../../ir/call.js";
import { readingReply } from "../../ir/error.js";
import type { Limits } from "../../ir/limits.js";
import type { Address } from "../../transport/address.js";
import { GrpcClient } from "../../transport/grpc-client.js";
import type { Client } from "./endpoint.js";
import { decodeResponse, encodeRequest } from "./messages.js";
import { type ModelRequest, RPC } from "./wire.js";

export function grpcClient(address: Address, limits: Limits): Client {
  const channel = new GrpcClient(address, limits);
  return {
    transport: "grpc",
    serverLive: async (context) => (await channel.unary(RPC.serverLive, {}, context)).live,
    serverMetadata: (context) => channel.unary(RPC.serverMetadata, {}, context),
    modelReady: async (ref, context) =>
      (await channel.unary(RPC.modelReady, modelRequest(ref), context)).ready,
    modelMetadata: (ref, context) => channel.unary(RPC.modelMetadata, modelRequest(ref), context),
    async infer(request: InferRequest, context: CallContext): Promise<InferResponse> {
      const reply = await channel.unary(RPC.modelInfer, encodeRequest(request), context);
      return readingReply(() => decodeResponse(reply, limits));
    },
    close: async () => channel.close(),
  };
}

function modelRequest({ model, version = "" }: ModelRef): ModelRequest {
  return { name: model, version };
}
