import type { ReactNode } from "react";
import { setToken } from "../gateway/token";
import { fetchViewer } from "../gateway/viewer";
import { useAction } from "../ui/async";
import { Button } from "../ui/Button";
import { Form, Input, type Values } from "../ui/Form";
import { Notice } from "../ui/status";

interface Props {
  onDone?(): void;
  /** Further buttons. */
  children?: ReactNode;
}

/** Takes a pasted token, and keeps it only once the gateway has accepted it. */
export function TokenForm({ onDone, children }: Props): ReactNode {
  const check = useAction();
  const submit = (values: Values) =>
    check.run(async () => {
      const token = values.text("token")?.replace(/^Bearer\s+/i, "") ?? "";
      if (!/^[!-~]+$/.test(token)) throw new Error("A token is ASCII text without spaces.");
      await fetchViewer(token);
      setToken(token);
      onDone?.();
    });

  return (
    <Form onValues={submit}>
      <Input
        name="token"
        label="Access token"
        hint="A backend or user token. It is kept in this browser tab only."
        type="password"
        required
      />
      {check.error && <Notice tone="bad">{check.error.message}</Notice>}
      <div className="actions">
        {children}
        <Button type="submit" kind="primary" busy={check.busy}>
          Sign in
        </Button>
      </div>
    </Form>
  );
}
