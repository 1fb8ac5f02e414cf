export function Failure({ error }: { error: unknown }) {
  if (!error) return null;
  return (
    <p className="failure" role="alert">
      {messageOf(error)}
    </p>
  );
}

function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  // The gateway reports a list of GraphQL errors.
  if (Array.isArray(error)) return error.map(({ message }) => message).join(" ");
  return "The connection to the gateway failed.";
}
