import { USERS } from "../server/team";

// The user's name is in the address, so that each browser tab can be another user.
const name = new URLSearchParams(location.search).get("user") ?? "";

/** The user who is signed in, or "" if there is none. */
export const user = USERS.includes(name) ? name : "";
