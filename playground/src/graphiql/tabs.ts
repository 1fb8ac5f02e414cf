const SUBSCRIBE = `# 1. Run this (Ctrl+Enter or ⌘+Enter), then open the Publish tab.
#
# The subscription keeps running in the panel on the right.
# \`data\` is the event's envelope, as JSON text.

subscription Subscribe {
  subscribeGroupFeed(groupId: "demo") {
    groupId
    eventId
    data
  }
}
`;

const PUBLISH = `# 2. Run this, and watch the event arrive on the right.

mutation Publish {
  publishEvents(
    events: [
      {
        event: "greeting.sent"
        groupId: "demo"
        data: { text: "Hello, Feedgate" }
      }
    ]
  ) {
    eventId
    duplicate
  }
}
`;

const REPLAY = `# 3. Find the event again.
#
# Pages run oldest first. For the next one, pass
# \`resumeCursor\` as the argument \`since\`.

query Replay {
  replayEvents(groupId: "demo", types: ["greeting.*"]) {
    events {
      eventId
      data
    }
    hasMore
    resumeCursor
  }
}
`;

/** What a first visit opens with. From then on GraphiQL restores the user's own tabs. */
export const TABS = [SUBSCRIBE, PUBLISH, REPLAY].map((query) => ({ query }));
