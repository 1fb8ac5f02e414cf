// The example has one team and three users. Both the backend and the pages import this file.

/** The team's id, which is also its group in Feedgate. */
export const TEAM = "legal";

export const USERS = ["Ada", "Grace", "Linus"];

/** Only the owner adds and removes members. */
export const OWNER = "Ada";
