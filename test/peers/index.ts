import { bentoClient, bentoUpstream } from "./bento.js";
import { ipfrsClient, ipfrsUpstream } from "./ipfrs.js";
import { kserveGrpcUpstream, rawClient, typedClient } from "./kserve-grpc.js";
import { binaryClient, jsonClient, kserveRestUpstream } from "./kserve-rest.js";
import { mindsporeClient, mindsporeUpstream } from "./mindspore.js";
import type { Client, Upstream } from "./peer.js";
import { predictClient, predictUpstream, sessionRunClient, sessionRunUpstream } from "./tf-grpc.js";
import { columnarClient, rowClient, tfRestUpstream } from "./tf-rest.js";

export type { Client, Model, RunningUpstream, Upstream } from "./peer.js";
export { cast, type DType, elementsOf, type Tensor, type Tensors, tensorOf } from "./tensor.js";

export const CLIENTS: readonly Client[] = [
  bentoClient,
  mindsporeClient,
  predictClient,
  sessionRunClient,
  rowClient,
  columnarClient,
  jsonClient,
  binaryClient,
  rawClient,
  typedClient,
  ipfrsClient,
];

export const UPSTREAMS: readonly Upstream[] = [
  bentoUpstream,
  mindsporeUpstream,
  predictUpstream,
  sessionRunUpstream,
  tfRestUpstream,
  kserveGrpcUpstream,
  kserveRestUpstream,
  ipfrsUpstream,
];
