// Finds the route that serves a request.
import type { CallContext } from "../../ir/backend.js";
import { invalid } from "../../ir/error.js";
import { charged } from "../../ir/memory/charge.js";
import type { HttpApi, HttpHandler, HttpRequest } from "./api.js";

export interface Match {
  readonly api: HttpApi;
  readonly route: HttpHandler;
  readonly groups: HttpRequest["params"];
}

export function withoutQuery(url: string): string {
  const at = url.indexOf("?");
  return at < 0 ? url : url.slice(0, at);
}

export function queryOf(url: string): string | undefined {
  const at = url.indexOf("?");
  return at < 0 ? undefined : url.slice(at + 1);
}

export function pathOf(url: string): string {
  const path = withoutQuery(url);
  return path.length > 1 && path.endsWith("/") ? path.slice(0, -1) : path;
}

/** The first route that has the path, or the first that comes `after` another. */
export function findRoute(
  apis: readonly HttpApi[],
  method: string,
  path: string,
  after?: HttpHandler,
): Match | undefined {
  let isPast = after === undefined;
  for (const api of apis) {
    for (const route of api.routes) {
      const found = isPast && route.method === method ? route.pattern.exec(path) : null;
      if (found) return { api, route, groups: found.groups ?? {} };
      isPast ||= route === after;
    }
  }
  return undefined;
}

/** A request before its route is known. */
export type Unmatched = Omit<HttpRequest, "params">;

export function withParams({ method, path, query, body }: Unmatched, { groups }: Match): HttpRequest {
  return { method, path, query, body, params: path.includes("%") ? decodeParams(groups) : groups };
}

async function takes(match: Match, request: Unmatched, context: CallContext): Promise<boolean> {
  return charged(context, () => match.route.takes?.(withParams(request, match), context) ?? true);
}

/** Of the routes that share a path with `first`, the one that serves the request. */
export async function routeTaking(
  apis: readonly HttpApi[],
  first: Match,
  request: Unmatched,
  context: CallContext,
): Promise<Match> {
  const { method, path } = request;
  let match: Match | undefined = first;
  while (match && !(await takes(match, request, context))) match = findRoute(apis, method, path, match.route);
  return match ?? (await lookUpRoute(apis, method, path, context)) ?? first;
}

export async function lookUpRoute(
  apis: readonly HttpApi[],
  method: string,
  path: string,
  context: CallContext,
): Promise<Match | undefined> {
  for (const api of apis) {
    const route = await api.lookUpRoute?.(method, path, context);
    if (context.signal.aborted) throw context.signal.reason;
    if (route) return { api, route, groups: {} };
  }
  return undefined;
}

function decodeParams(groups: HttpRequest["params"]): HttpRequest["params"] {
  try {
    return Object.fromEntries(
      Object.entries(groups).map(([key, text]) => [key, text && decodeURIComponent(text)]),
    );
  } catch {
    throw invalid("the path is not valid percent-encoded UTF-8");
  }
}
