// gRPC's standard health service, answered from the sidecar's readiness.
import { createRequire } from "node:module";
import { setTimeout as pause } from "node:timers/promises";
import type { MethodDefinition } from "@grpc/grpc-js";
import { bytesOf } from "../../../ir/bytes.js";
import { FerryError, invalid, quote } from "../../../ir/error.js";
import { type CallSignal, toAbortSignal, unlessAborted } from "../../../support/call-signal.js";
import type { GrpcMethod, MessageCodec } from "../method.js";
import { asProbe, type GrpcRoute, serverStream, unary } from "./routes.js";

const HEALTH = "grpc.health.v1.Health";
const WATCH_INTERVAL_MS = 1000;

type Status = "SERVING" | "NOT_SERVING" | "SERVICE_UNKNOWN";
type Answer = { status: Status };

/** The requests and replies of the service's methods. */
interface Methods {
  Check: [{ service: string }, Answer];
  Watch: [{ service: string }, Answer];
  List: [object, { statuses: Record<string, Answer> }];
}

/** The package brings a second protobufjs and its own schema loader, so it is loaded by the first call. */
function healthMethod<Name extends keyof Methods>(
  name: Name,
): GrpcMethod<Methods[Name][0], Methods[Name][1]> {
  type Method = GrpcMethod<Methods[Name][0], Methods[Name][1]>;
  let loaded: Method | undefined;
  const load = (): Method =>
    (loaded ??= libraryMethod(createRequire(import.meta.url)("grpc-health-check").service[name]));
  return {
    path: `/${HEALTH}/${name}`,
    get request(): Method["request"] {
      return load().request;
    },
    get response(): Method["response"] {
      return load().response;
    },
  };
}

/**
 * `grpc.health.v1`, asked live. A service has its full name and, as in TF Serving, its bare one. `closing` ends each
 * Watch, which would otherwise hold up the listener's drain as if it were work in flight.
 */
export function healthRoutes(
  routes: readonly GrpcRoute[],
  isReady: () => Promise<boolean>,
  closing?: CallSignal,
): GrpcRoute[] {
  const services = routes.map(({ path }) => path.split("/")[1] as string);
  const known = new Set(["", ...services, ...services.map((name) => name.slice(name.lastIndexOf(".") + 1))]);

  async function statusOf(name: string): Promise<Status> {
    // The health service is up whenever the process is, which makes its name the one for a liveness probe.
    if (name === HEALTH) return "SERVING";
    if (!known.has(name)) return "SERVICE_UNKNOWN";
    return (await isReady()) ? "SERVING" : "NOT_SERVING";
  }

  return [
    unary(healthMethod("Check"), async ({ service: name }) => {
      const status = await statusOf(name);
      if (status === "SERVICE_UNKNOWN")
        throw new FerryError("NOT_FOUND", `there is no service ${quote(name)}`);
      return { status };
    }),
    unary(healthMethod("List"), async () => {
      const status = await statusOf("");
      const statuses = Object.fromEntries(["", ...services].map((name) => [name, { status }]));
      return { statuses: { ...statuses, [HEALTH]: { status: await statusOf(HEALTH) } } };
    }),
    serverStream(healthMethod("Watch"), async function* ({ service: name }, context): AsyncIterable<Answer> {
      const signal = toAbortSignal(context.signal);
      let told: Status | undefined;
      try {
        for (; ; await unlessAborted(pause(WATCH_INTERVAL_MS, undefined, { signal, ref: false }), closing)) {
          const status = await unlessAborted(statusOf(name), closing);
          if (status !== told) yield { status };
          told = status;
        }
      } catch (error) {
        if (closing?.aborted && told === "SERVING") yield { status: "NOT_SERVING" };
        throw error;
      }
    }),
  ].map(asProbe);
}

/** A method as one of gRPC's own packages defines it. */
function libraryMethod<Request, Response>(
  definition: MethodDefinition<Request, Response>,
): GrpcMethod<Request, Response> {
  return {
    path: definition.path,
    request: libraryCodec(definition.requestSerialize, definition.requestDeserialize),
    response: libraryCodec(definition.responseSerialize, definition.responseDeserialize),
  };
}

function libraryCodec<T>(
  serialize: (message: T) => Buffer,
  deserialize: (bytes: Buffer) => T,
): MessageCodec<T, Partial<T>> {
  return {
    encode: (message) => serialize(message as T),
    decode(bytes: Uint8Array): T {
      try {
        return deserialize(bytesOf(bytes));
      } catch (error) {
        throw invalid(`the message is not valid: ${(error as Error).message}`);
      }
    },
  };
}
