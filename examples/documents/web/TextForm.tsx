import { type SyntheticEvent, useState } from "react";
import { Failure } from "./Failure";

interface Props {
  label: string;
  button: string;
  onText(text: string): Promise<unknown>;
}

/** A form with one line of text. */
export function TextForm({ label, button, onText }: Props) {
  const [text, setText] = useState("");
  const [error, setError] = useState<unknown>();

  async function submit(event: SyntheticEvent) {
    event.preventDefault();
    setError(undefined);
    // The field is emptied at once, so that a double click does not send the text twice.
    setText("");
    try {
      await onText(text);
    } catch (cause) {
      setText(text);
      setError(cause);
    }
  }

  return (
    <>
      <form onSubmit={submit}>
        <input
          aria-label={label}
          placeholder={label}
          value={text}
          onChange={(event) => setText(event.target.value)}
          required
        />
        <button type="submit" className="button primary">
          {button}
        </button>
      </form>
      <Failure error={error} />
    </>
  );
}
