import type { ReactNode } from "react";
import { setToken } from "../gateway/token";
import type { Viewer } from "../gateway/viewer";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Icon, type IconName } from "../ui/Icon";
import { Notice } from "../ui/status";
import { useStore } from "../ui/store";
import { type Session, tokenDialogOpen } from "./session";
import { TokenForm } from "./TokenForm";
import { chooseTheme, themeStore } from "./theme";

export type Section = "graphiql" | "events" | "publish" | "webhooks";

const LINKS: { section: Section; label: string; icon: IconName; href: string }[] = [
  { section: "graphiql", label: "GraphiQL", icon: "code", href: "./" },
  { section: "events", label: "Events", icon: "pulse", href: "console#events" },
  { section: "publish", label: "Publish", icon: "send", href: "console#publish" },
  { section: "webhooks", label: "Webhooks", icon: "webhook", href: "console#webhooks" },
];

interface Props {
  current: Section;
  session: Session;
  children: ReactNode;
}

/** The frame that GraphiQL and the console share: navigation, the token and the theme. */
export function Shell({ current, session, children }: Props): ReactNode {
  const otherTheme = useStore(themeStore) === "dark" ? "light" : "dark";
  return (
    <>
      <header className="masthead">
        <span className="wordmark">Feedgate</span>
        <nav aria-label="Playground">
          {LINKS.map(({ section, label, icon, href }) => (
            <a key={section} href={href} aria-current={section === current ? "page" : undefined}>
              <Icon name={icon} />
              <span>{label}</span>
            </a>
          ))}
        </nav>
        <TokenButton session={session} />
        <IconButton
          label={`Switch to the ${otherTheme} theme`}
          icon={otherTheme === "dark" ? "moon" : "sun"}
          onClick={() => chooseTheme(otherTheme)}
        />
      </header>
      <main>{children}</main>
      {useStore(tokenDialogOpen) && <TokenDialog session={session} />}
    </>
  );
}

function TokenButton({ session: { token, viewer } }: { session: Session }): ReactNode {
  const open = () => tokenDialogOpen.set(true);
  if (viewer.value) {
    const { organization, userId } = viewer.value;
    return (
      <Button icon="key" onClick={open} title="Show or change the token">
        <span className="clipped">
          {organization} <span className="muted">· {userId ?? "backend"}</span>
        </span>
      </Button>
    );
  }
  if (token && !viewer.error) return null;
  return (
    <Button kind={token ? "danger" : "primary"} icon="key" onClick={open}>
      {token ? "Check token" : "Sign in"}
    </Button>
  );
}

function TokenDialog({ session: { token, viewer } }: { session: Session }): ReactNode {
  const close = () => tokenDialogOpen.set(false);
  const signOut = () => {
    setToken(null);
    close();
  };
  return (
    <Dialog title="Token" onClose={close}>
      {viewer.value && <Grant viewer={viewer.value} />}
      {viewer.error && <Notice tone="bad">{viewer.error.message}</Notice>}
      <TokenForm onDone={close}>{token && <Button onClick={signOut}>Sign out</Button>}</TokenForm>
    </Dialog>
  );
}

function Grant({ viewer }: { viewer: Viewer }): ReactNode {
  return (
    <dl className="facts">
      <dt>Organization</dt>
      <dd>{viewer.organization}</dd>
      <dt>{viewer.userId ? "User" : "Client"}</dt>
      <dd className="mono">{viewer.userId ?? viewer.clientId}</dd>
      <dt>Groups</dt>
      <dd>{viewer.groups ? viewer.groups.join(", ") || "None" : "All"}</dd>
      <dt>Scopes</dt>
      <dd className="chips">
        {viewer.scopes.map((scope) => (
          <code key={scope}>{scope}</code>
        ))}
      </dd>
    </dl>
  );
}
