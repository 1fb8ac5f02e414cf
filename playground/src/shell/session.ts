import { useCallback } from "react";
import { tokenStore } from "../gateway/token";
import { fetchViewer, type Viewer } from "../gateway/viewer";
import { type Loaded, useLoad } from "../ui/async";
import { Store, useStore } from "../ui/store";

export const tokenDialogOpen = new Store(false);

export interface Session {
  token: string | null;
  /** Whom the gateway takes the token for; null without a token. */
  viewer: Loaded<Viewer | null>;
}

export function useSession(): Session {
  const token = useStore(tokenStore);
  const viewer = useLoad(useCallback(async () => (token ? fetchViewer(token) : null), [token]));
  return { token, viewer };
}
