import { type ReactNode, useState } from "react";
import { Failure } from "./Failure";

interface Props {
  action(): Promise<unknown>;
  children: ReactNode;
}

/** A button that shows why its action failed. */
export function ActionButton({ action, children }: Props) {
  const [error, setError] = useState<unknown>();

  function run() {
    setError(undefined);
    action().catch(setError);
  }

  return (
    <>
      <button type="button" className="button" onClick={run}>
        {children}
      </button>
      <Failure error={error} />
    </>
  );
}
