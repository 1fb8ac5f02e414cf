import "graphiql/style.css";
import { GraphiQL } from "graphiql";
import { type ReactNode, useEffect, useMemo } from "react";
import { mount } from "../shell/mount";
import { Shell } from "../shell/Shell";
import { useSession } from "../shell/session";
import { themeStore } from "../shell/theme";
import { useStore } from "../ui/store";
import { SubscriptionPanel } from "./SubscriptionPanel";
import { Subscriptions } from "./subscriptions";
import { TABS } from "./tabs";
import { gatewayTransport } from "./transport";
import "./graphiql.css";

globalThis.MonacoEnvironment = {
  getWorker(_id: string, label: string): Worker {
    const url = WORKER_URLS[label === "json" || label === "graphql" ? label : "editor"];
    return new Worker(url, { type: "module" });
  },
};

function Page(): ReactNode {
  const session = useSession();
  const theme = useStore(themeStore);
  const { subscriptions, transport } = useMemo(() => {
    const subscriptions = new Subscriptions();
    return { subscriptions, transport: gatewayTransport(session.token, subscriptions) };
  }, [session.token]);
  // What one token started does not go on under the next.
  useEffect(() => () => subscriptions.stopAll(), [subscriptions]);

  return (
    <Shell current="graphiql" session={session}>
      <GraphiQL
        transport={transport}
        defaultTabs={TABS}
        forcedTheme={theme}
        defaultEditorToolsVisibility="variables"
      >
        <GraphiQL.Footer>
          <SubscriptionPanel subscriptions={subscriptions} />
        </GraphiQL.Footer>
      </GraphiQL>
    </Shell>
  );
}

mount(<Page />);
