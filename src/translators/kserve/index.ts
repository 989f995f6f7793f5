import { z } from "zod";
import { type Translator, upstreamScheme } from "../translator.js";
import { DIALECTS, type DialectName } from "./dialect.js";
import { kserveEndpoint } from "./endpoint.js";
import { grpcClient } from "./grpc-client.js";
import { grpcServer } from "./grpc-server.js";
import { restClient } from "./rest-client.js";
import { restServer } from "./rest-server.js";

const settings = {
  dialect: z
    .enum(Object.keys(DIALECTS) as DialectName[])
    .optional()
    .describe("Which server this is. Detected from its server metadata unless set."),
};

export const kserve: Translator = {
  grpc: grpcServer,
  http: restServer,
  upstreams: {
    "kserve+grpc": upstreamScheme(settings, (address, { dialect }, limits) =>
      kserveEndpoint(grpcClient(address, limits), dialect),
    ),
    "kserve+http": upstreamScheme(settings, (address, { dialect }, limits) =>
      kserveEndpoint(restClient(address, limits), dialect),
    ),
  },
};
