export function Status({ signedBy }: { signedBy: string | null }) {
  if (!signedBy) return <span className="status">Draft</span>;
  return <span className="status signed">Signed by {signedBy}</span>;
}
