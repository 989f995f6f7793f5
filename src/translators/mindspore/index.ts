import { type Translator, upstreamScheme } from "../translator.js";
import { connectGrpc, GRPC_SETTINGS } from "./grpc-client.js";
import { grpcRoutes } from "./grpc-server.js";

export const mindspore: Translator = {
  grpc: grpcRoutes,
  upstreams: { "mindspore+grpc": upstreamScheme(GRPC_SETTINGS, connectGrpc) },
};
