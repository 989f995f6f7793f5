// Relaying passes a call to an upstream of its own protocol as it came. This file decides which calls go that way.
import { type CallContext, contextWith } from "../../ir/backend.js";
import type { ModelRef } from "../../ir/call.js";
import { type Exchange, messagesOf, type Outcome, type Relayer } from "../../ir/relay/exchange.js";
import type { PathQuery, RelayedCall } from "../../ir/relay/relayed-call.js";
import { amend } from "../../support/amend.js";
import type { Route } from "../route/route.js";
import { routeOfMethod } from "../route/router.js";
import type { RoutedCall } from "./passage.js";
import { relayInference, relayLookup } from "./relay-call.js";
import { relayStream } from "./relay-stream.js";
import { askRelay, type RelayUpstream, sendRelayed, takesAsItIs } from "./upstream.js";

export interface RelayEntry {
  readonly model: string;
  readonly methods: readonly string[];
  readonly route: Route;
}

interface Table {
  readonly byModel: ReadonlyMap<string, readonly RelayEntry[]>;
  readonly others: Route | undefined;
  readonly routes: readonly Route[];
  /** One for each set of servers that some route relays to. */
  readonly relayed: readonly RelayUpstream[];
  /** It takes the calls to the server as a whole: the top-level upstream, or else the routes' only one. */
  readonly server: RelayUpstream | undefined;
  /** Whether what `server` says of all its models is true of the sidecar. */
  readonly mirrorsServer: boolean;
}

/** `others` takes the models that no entry names. */
export function createRelayer(entries: readonly RelayEntry[], others: Route | undefined): Relayer {
  const table = tableOf(entries, others);
  const schemes = new Set(table.relayed.map(({ scheme }) => scheme));
  const { server } = table;
  const transparentSchemes = server?.transparent ? [server.scheme] : [];
  return {
    relays: (scheme) => schemes.has(scheme),
    schemeOf(ref): string | undefined {
      const upstream = routeOf(table, ref)?.primary.relay;
      return upstream?.isTranslated ? undefined : upstream?.scheme;
    },
    transparentSchemes: () => transparentSchemes,
    locate: (scheme, request, likelyModel, context) => locate(table, scheme, request, likelyModel, context),
    call: (call, exchange, context) =>
      call.ref ? toModel(table, call, exchange, context) : toServer(table, call, exchange, context),
    stream: (calls, exchange, context) =>
      relayStream(exchange, context, (message) => {
        const call = calls.read(message);
        return call && routed(table, call);
      }),
    async unknown(call, exchange, context): ReturnType<Relayer["unknown"]> {
      if (!server || !isOpenTo(table, server, call)) return void (await exchange.translateRest(context));
      const request = { ...exchange.head, body: messagesOf(exchange) };
      return sendRelayed(server, call, request, withoutFallback(call, context), exchange.stream);
    },
  };
}

function tableOf(entries: readonly RelayEntry[], others: Route | undefined): Table {
  const byModel = new Map<string, RelayEntry[]>();
  for (const entry of entries) byModel.set(entry.model, [...(byModel.get(entry.model) ?? []), entry]);
  const routes = [...(others ? [others] : []), ...entries.map(({ route }) => route)];
  const upstreams = routes.flatMap(({ primary }) => primary.relay ?? []);
  const distinct = (all: readonly RelayUpstream[]): RelayUpstream[] => [
    ...new Map(all.toReversed().map((each) => [each.servers, each])).values(),
  ];
  const server = others ? others.primary.relay : distinct(upstreams).length === 1 ? upstreams[0] : undefined;
  const isMirror = ({ primary: { relay } }: Route): boolean =>
    relay !== undefined && !relay.isTranslated && relay.servers === server?.servers;
  return {
    byModel,
    others,
    routes,
    relayed: distinct(upstreams.filter(({ isTranslated }) => !isTranslated)),
    server,
    mirrorsServer: others !== undefined && routes.every(isMirror),
  };
}

function routeOf({ byModel, others }: Table, { model, method }: ModelRef): Route | undefined {
  const listed = byModel.get(model);
  if (listed) return routeOfMethod(listed, method)?.route;
  return model === "" ? undefined : others;
}

/** Undefined where the call's route translates it. */
function routed(table: Table, call: RelayedCall): RoutedCall | undefined {
  const route = call.ref && routeOf(table, call.ref);
  const upstream = route?.primary.relay;
  if (!route || !upstream || upstream.isTranslated || !call.schemes.includes(upstream.scheme))
    return undefined;
  if (call.needsTransparent && !upstream.transparent) return undefined;
  return { route, upstream, call: call as RoutedCall["call"] };
}

async function toModel<Answer>(
  table: Table,
  call: RelayedCall,
  exchange: Exchange<Answer>,
  given: CallContext,
): Promise<Outcome<Answer>> {
  // Whichever way the call goes from here, an upstream that relays its protocol gets its headers.
  const context = contextWith(given, { relaySchemes: call.schemes });
  const found = routed(table, call);
  if (!found || (await hasOwnReadiness(found)) || !(await takesAsItIs(found.upstream, call, context)))
    return { translated: await exchange.translate(context) };
  const { route, upstream } = found;
  if (call.kind === "other") return toOther(upstream, call, exchange, context);
  if (call.kind !== "inference")
    return relayLookup(upstream, route.fallback !== undefined, call, exchange, context);
  context.record?.infers(upstream.protocol, found.call.ref.model, "relayed");
  return relayInference(amend(found, { exchange }), context);
}

/** A model is ready if any of its targets or replicas is, which one server's reply cannot say. */
async function hasOwnReadiness({ route, upstream, call }: RoutedCall): Promise<boolean> {
  return call.kind === "readiness" && (route.targets.length > 1 || (await upstream.replicas.count()) > 1);
}

async function toServer<Answer>(
  table: Table,
  call: RelayedCall,
  exchange: Exchange<Answer>,
  given: CallContext,
): Promise<Outcome<Answer>> {
  const context = contextWith(given, { relaySchemes: call.schemes });
  const { server, routes } = table;
  const isOpen =
    server &&
    isOpenTo(table, server, call) &&
    !(await hasModel(table, call.unlessModel, context)) &&
    (await takesAsItIs(server, call, context));
  if (!isOpen) return { translated: await exchange.translate(context) };
  if (call.kind === "other") return toOther(server, call, exchange, context);
  return relayLookup(
    server,
    routes.some(({ fallback }) => fallback),
    call,
    exchange,
    context,
  );
}

/** Whether a call that names no model may go to the server as it came. */
function isOpenTo({ mirrorsServer }: Table, server: RelayUpstream, call: RelayedCall): boolean {
  return call.schemes.includes(server.scheme) && (call.needsTransparent ? server.transparent : mirrorsServer);
}

async function toOther<Answer>(
  upstream: RelayUpstream,
  call: RelayedCall,
  { request, stream }: Exchange<Answer>,
  context: CallContext,
): Promise<Outcome<Answer>> {
  return { relayed: await sendRelayed(upstream, call, request, withoutFallback(call, context), stream) };
}

/** The context of a call that no fallback stands behind. */
function withoutFallback({ sequence }: RelayedCall, context: CallContext): CallContext {
  return contextWith(context, { sequence, bypassesFallback: true });
}

/** A model counts if the config lists it, or the upstream has metadata for it. */
async function hasModel(table: Table, model: string | undefined, context: CallContext): Promise<boolean> {
  if (model === undefined) return false;
  if (table.byModel.has(model)) return true;
  if (!table.others) return false;
  return table.others.primary.describe({ model }, context).then(
    ({ signatures }) => signatures.size > 0,
    () => false,
  );
}

async function locate(
  table: Table,
  scheme: string,
  request: PathQuery,
  likelyModel: string | undefined,
  context: CallContext,
): Promise<RelayedCall | undefined> {
  const listed = likelyModel === undefined ? undefined : table.byModel.get(likelyModel);
  const asked = listed ? listed.flatMap(({ route }) => route.primary.relay ?? []) : table.relayed;
  for (const upstream of asked) {
    if (upstream.scheme !== scheme || upstream.isTranslated) continue;
    const call = await askRelay(upstream, context, async (relay, own) => relay.locate?.(request, own)).catch(
      () => undefined,
    );
    // Another upstream may be the one that serves a model of that name here.
    if (call?.ref && routeOf(table, call.ref)?.primary.relay?.servers === upstream.servers) return call;
  }
  return undefined;
}
