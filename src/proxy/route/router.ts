import { type Backend, type CallContext, isReady, type ModelNames } from "../../ir/backend.js";
import type { InferResponse, ModelRef } from "../../ir/call.js";
import { SERVED_BY_HEADER } from "../../ir/call-record.js";
import { FerryError, invalid, quote, quoteAll } from "../../ir/error.js";
import { DEFAULT_METHOD, type ModelInfo, selectSignature, signatureKey } from "../../ir/signature.js";
import { promised } from "../../support/eventually.js";

export interface RouteEntry {
  readonly model: string;
  /** The methods or signature names that it takes. Empty takes any. */
  readonly methods: readonly string[];
  readonly backend: Backend;
}

/** "all" needs every listed route or, with none listed, the upstream. "any" needs one route or the upstream. */
export type Readiness = "all" | "any";

export interface Router extends Backend {
  /** Like `list`, but with one name for each model, where an upstream gives the same one for any name. */
  names(context: CallContext): Promise<ModelNames>;
  /** Whether the routes that `readiness` asks for can serve. */
  isReady(context: CallContext): Promise<boolean>;
}

/** Among one model's routes, the one that takes a method. */
export function routeOfMethod<R extends Pick<RouteEntry, "methods">>(
  routes: readonly R[],
  method: string | undefined,
): R | undefined {
  return (
    routes.find(({ methods }) => methods.includes(method ?? DEFAULT_METHOD)) ??
    routes.find(({ methods }) => methods.length === 0) ??
    (method === undefined ? routes[0] : undefined)
  );
}

/**
 * An immutable routing table. `others` takes the models that no entry names. `otherNames` is given where the settings
 * show which models it adds to the entries'.
 */
export function createRouter(
  entries: readonly RouteEntry[],
  others: Backend | undefined,
  readiness: Readiness,
  otherNames?: readonly string[],
): Router {
  const byModel = new Map<string, RouteEntry[]>();
  for (const entry of entries) byModel.set(entry.model, [...(byModel.get(entry.model) ?? []), entry]);

  function routeFor({ model, method }: ModelRef): Backend {
    if (model === "") throw invalid("the call names no model");
    const routes = byModel.get(model);
    if (!routes) {
      if (others) return others;
      throw new FerryError(
        "NOT_FOUND",
        `there is no model ${quote(model)}; the models are ${quoteAll(byModel.keys())}`,
      );
    }
    const route = routeOfMethod(routes, method);
    if (route) return route.backend;
    throw invalid(
      `model ${quote(model)} has no method ${quote(method as string)}; its methods are ${quoteAll(routes.flatMap(({ methods }) => methods))}`,
    );
  }

  /** A model's metadata shows each method that the config lists. */
  async function describe(ref: ModelRef, context: CallContext): Promise<ModelInfo> {
    const info = await routeFor(ref).describe(ref, context);
    const listed = ref.method === undefined ? (byModel.get(ref.model) ?? []) : [];
    if (listed.every(({ methods }) => methods.length === 0)) return info;
    const signatures = new Map(info.signatures);
    for (const { methods, backend } of listed) {
      for (const method of methods) {
        const signature = selectSignature(await backend.describe({ ...ref, method }, context), method);
        if (signature) signatures.set(signatureKey(method), signature);
      }
    }
    return { ...info, signatures };
  }

  async function list(context: CallContext): Promise<string[]> {
    const discovered = await others
      ?.list(context)
      .catch((error: unknown) => (byModel.size > 0 ? [] : Promise.reject(error)));
    return [...new Set([...byModel.keys(), ...(discovered ?? [])])];
  }

  let lastListed: readonly string[] | undefined;

  /** While the upstream is down, its last list holds, so that a fallback can be found by it. */
  async function names(context: CallContext): Promise<ModelNames> {
    const asksOthers = others && !otherNames;
    if (asksOthers)
      lastListed = await others
        .list(context)
        .catch((error: unknown) => lastListed ?? (byModel.size > 0 ? undefined : Promise.reject(error)));
    const all = new Set([...byModel.keys(), ...(otherNames ?? lastListed ?? [])]);
    return { names: [...all], isComplete: !asksOthers || lastListed !== undefined };
  }

  return {
    infer(request, context): Promise<InferResponse> {
      // A name that has picked a route has done its work.
      const isPicked = request.picksModel && byModel.has(request.model);
      const call = isPicked ? { ...request, picksModel: undefined } : request;
      return promised(() => routeFor(call).infer(call, context)).then((response) => {
        if (response.servedBy) context.setReplyHeader?.(SERVED_BY_HEADER, response.servedBy);
        return response;
      });
    },
    describe,
    status: async (ref, context) => routeFor(ref).status(ref, context),
    list,
    names,
    async isReady(context): Promise<boolean> {
      const checks: Promise<unknown>[] = entries.map(({ model, backend }) =>
        backend.status({ model }, context).then((status) => isReady(status) || Promise.reject()),
      );
      if (others && (readiness === "any" || checks.length === 0)) checks.push(others.list(context));
      // Either settles as soon as the answer is known, so a route that hangs does not hold up a probe in vain.
      const enough = readiness === "all" ? Promise.all(checks) : Promise.any(checks);
      return enough.then(
        () => checks.length > 0,
        () => false,
      );
    },
  };
}
