// The events that this application publishes. `npm run setup` stores them in the gateway's
// catalogue, and `npm run generate` turns their schemas into TypeScript types.

const documentId = { type: "string", description: "The document's id." };
const title = { type: "string", description: "The document's title." };
const actor = { type: "string", description: "The user who did it." };
const member = { type: "string", description: "The user who was added or removed." };
const members = {
  type: "array",
  items: { type: "string" },
  description: "All of the team's members after the change.",
};

/** The schema of an object that must have all of these fields. */
function objectWith(properties: Record<string, object>): object {
  return { type: "object", properties, required: Object.keys(properties) };
}

export const EVENT_TYPES = [
  {
    name: "document.created",
    category: "document",
    description: "A member created a document.",
    schema: objectWith({ documentId, title, actor }),
  },
  {
    name: "document.signed",
    category: "document",
    description: "A member signed a document.",
    schema: objectWith({ documentId, title, actor }),
  },
  {
    name: "document.commented",
    category: "document",
    description: "A member commented on a document.",
    schema: objectWith({
      documentId,
      title,
      actor,
      commentId: { type: "string", description: "The comment's id." },
      text: { type: "string", description: "What the member wrote." },
    }),
  },
  {
    name: "member.added",
    category: "member",
    description: "The owner added a user to the team.",
    schema: objectWith({ member, members, actor }),
  },
  {
    name: "member.removed",
    category: "member",
    description: "The owner removed a user from the team.",
    schema: objectWith({ member, members, actor }),
  },
];
