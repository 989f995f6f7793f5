import { type Translator, upstreamScheme } from "../translator.js";
import { connectPredict, connectSession } from "./grpc-client.js";
import { grpcRoutes } from "./grpc-server.js";
import { connectRest } from "./rest-client.js";
import { restApi } from "./rest-server.js";

export const tfserving: Translator = {
  grpc: grpcRoutes,
  http: restApi,
  upstreams: {
    "tfs+grpc": upstreamScheme({}, (address, _settings, limits) => connectPredict(address, limits)),
    "tfs-session+grpc": upstreamScheme({}, (address, _settings, limits) => connectSession(address, limits)),
    "tfs+http": upstreamScheme({}, (address, _settings, limits) => connectRest(address, limits)),
  },
};
