import type { ModelRef } from "../ir/call.js";
import { routeOfMethod } from "../proxy/router.js";
import { LISTENER_SETTINGS } from "../translators/list.js";
import type { Config, ListenerConfig } from "./schema.js";

type Settings = Readonly<Record<string, unknown>>;

/** The translators' own settings for a call: its route's, else its listener's, else the top level's. */
export function listenerSettings(config: Config, listener: ListenerConfig): (ref: ModelRef) => Settings {
  const shared = { ...settingsIn(config), ...settingsIn(listener) };
  const routes = config.routes.map((route) => ({ ...route, settings: { ...shared, ...settingsIn(route) } }));
  return ({ model, method }) =>
    routeOfMethod(
      routes.filter((route) => route.model === model),
      method,
    )?.settings ?? shared;
}

function settingsIn(section: object): Settings {
  return Object.fromEntries(
    Object.entries(section).filter(
      ([key, value]) => Object.hasOwn(LISTENER_SETTINGS, key) && value !== undefined,
    ),
  );
}
