import { request } from "./request";
import { authorization } from "./token";

export interface Viewer {
  organization: string;
  clientId: string | null;
  userId: string | null;
  groups: string[] | null;
  scopes: string[];
}

export function fetchViewer(token: string): Promise<Viewer> {
  const query = "{ viewer { organization clientId userId groups scopes } }";
  return request(query, {}, authorization(token));
}
