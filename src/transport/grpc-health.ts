import { setTimeout as pause } from "node:timers/promises";
import type { MethodDefinition } from "@grpc/grpc-js";
import { service } from "grpc-health-check";
import { FerryError, quote } from "../ir/error.js";
import { libraryMethod } from "./grpc-method.js";
import { asProbe, type GrpcRoute, serverStream, unary } from "./grpc-routes.js";

const HEALTH = "grpc.health.v1.Health";
const WATCH_INTERVAL_MS = 1000;

type Status = "SERVING" | "NOT_SERVING" | "SERVICE_UNKNOWN";
type Definition = MethodDefinition<{ service: string }, { status: Status }>;

/** `grpc.health.v1`, asked live. A service has its full name and, as in TF Serving, its bare one. */
export function healthRoutes(routes: readonly GrpcRoute[], isReady: () => Promise<boolean>): GrpcRoute[] {
  const services = routes.map(({ path }) => path.split("/")[1] as string);
  const known = new Set(["", ...services, ...services.map((name) => name.slice(name.lastIndexOf(".") + 1))]);

  async function statusOf(name: string): Promise<Status> {
    // The health service is up whenever the process is, which makes its name the one for a liveness probe.
    if (name === HEALTH) return "SERVING";
    if (!known.has(name)) return "SERVICE_UNKNOWN";
    return (await isReady()) ? "SERVING" : "NOT_SERVING";
  }

  return [
    unary(libraryMethod(service.Check as Definition), async ({ service: name }) => {
      const status = await statusOf(name);
      if (status === "SERVICE_UNKNOWN")
        throw new FerryError("NOT_FOUND", `there is no service ${quote(name)}`);
      return { status };
    }),
    serverStream(
      libraryMethod(service.Watch as Definition),
      async function* ({ service: name }, { signal }): AsyncIterable<{ status: Status }> {
        for (let told: Status | undefined; ; await pause(WATCH_INTERVAL_MS, undefined, { signal })) {
          const status = await statusOf(name);
          if (status !== told) yield { status };
          told = status;
        }
      },
    ),
  ].map(asProbe);
}
