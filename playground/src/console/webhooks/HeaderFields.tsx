import { type ReactNode, useRef, useState } from "react";
import type { Header } from "../../gateway/webhooks";
import { Button, IconButton } from "../../ui/Button";
import { Input, type Values } from "../../ui/Form";

interface Row {
  key: number;
  name: string;
}

/** A webhook's custom headers. Their values cannot be read back, so all are kept or all replaced. */
export function HeaderFields({ savedNames }: { savedNames: string[] }): ReactNode {
  // Undefined until the user chooses to change the headers.
  const [rows, setRows] = useState<Row[]>();
  const nextKey = useRef(0);
  const newRow = (name: string): Row => ({ key: nextKey.current++, name });
  const hasSaved = savedNames.length > 0;

  if (hasSaved && !rows) {
    return (
      <div className="list-bar header-names">
        <p className="muted">Sends these headers: {savedNames.join(", ")}. Saving keeps them.</p>
        <Button onClick={() => setRows(savedNames.map(newRow))}>Change headers</Button>
      </div>
    );
  }
  return (
    <>
      {rows && <input type="hidden" name="replacesHeaders" value="yes" />}
      {rows?.map((row) => (
        <div key={row.key} className="header-row">
          <Input name="headerName" label="Header name" defaultValue={row.name} required />
          <Input name="headerValue" label="Header value" required />
          <IconButton
            label="Remove this header"
            icon="close"
            onClick={() => setRows(rows.filter((other) => other !== row))}
          />
        </div>
      ))}
      <div className="list-bar">
        <p className="muted">
          {hasSaved
            ? "Saving replaces all the headers, so enter each value again."
            : "Headers are sent with every request. Their values are never shown again."}
        </p>
        {hasSaved && <Button onClick={() => setRows(undefined)}>Undo</Button>}
        <Button icon="plus" onClick={() => setRows([...(rows ?? []), newRow("")])}>
          Add header
        </Button>
      </div>
    </>
  );
}

/** Undefined if the user left the headers alone, and empty if they removed them all. */
export function readHeaders(values: Values): Header[] | undefined {
  if (!values.text("replacesHeaders")) return undefined;
  const headerValues = values.all("headerValue");
  return values.all("headerName").map((name, row) => ({ name, value: headerValues[row] ?? "" }));
}
