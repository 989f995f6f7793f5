import { join } from "node:path";
import { lockedVersion } from "../support/environments.js";
import type { RealServer } from "../support/peer.js";
import { accepts, answersOk, freePorts, startPeer } from "../support/process.js";
import { modelEnvironment, SERVERS, upstreamsOf, urlsOf } from "./kserve-family.js";

export const server = {
  peer: `kserve ${lockedVersion("kserve", "kserve")}`,
  upstreams: upstreamsOf("KServe"),
  /** Each Python file in `extraModelsFolder` defines a `model`, a ready `kserve.Model`. */
  async start(extraModelsFolder?: string) {
    const { python, env } = await modelEnvironment("kserve");
    const [http, grpc] = await freePorts(2);
    const args = [join(SERVERS, "kserve_server.py"), `${http}`, `${grpc}`].concat(extraModelsFolder ?? []);
    const ready = async () =>
      (await accepts(grpc)()) && answersOk(`http://127.0.0.1:${http}/v2/health/live`)();
    return { ...(await startPeer(python, args, { env, ready })), urls: urlsOf("KServe", grpc, http) };
  },
} satisfies RealServer;
