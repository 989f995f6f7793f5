import { type Translator, upstreamScheme } from "../translator.js";
import { connectGrpc } from "./grpc-client.js";
import { grpcRoutes } from "./grpc-server.js";

export const bento: Translator = {
  grpc: grpcRoutes,
  upstreams: {
    "bento+grpc": upstreamScheme({}, (address, _settings, limits) => connectGrpc(address, limits)),
  },
};
