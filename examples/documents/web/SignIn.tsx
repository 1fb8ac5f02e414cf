import { OWNER, USERS } from "../server/team";

export function SignIn() {
  return (
    <main className="card sign-in">
      <h1>Documents</h1>
      <p className="muted">
        {OWNER} owns the team. Open a second window as someone else to watch changes arrive.
      </p>
      {USERS.map((name) => (
        <a key={name} className="button" href={`?user=${name}`}>
          Sign in as {name}
        </a>
      ))}
    </main>
  );
}
