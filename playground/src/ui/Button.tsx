import { type ComponentProps, type ReactNode, useEffect, useState } from "react";
import { Icon, type IconName } from "./Icon";

interface Props extends ComponentProps<"button"> {
  kind?: "plain" | "primary" | "quiet" | "danger";
  icon?: IconName;
  /** Dims the button without disabling it, which would take the keyboard's focus away. */
  busy?: boolean;
}

export function Button({ kind = "plain", icon, busy, children, ...rest }: Props): ReactNode {
  return (
    <button type="button" className={`button ${kind}`} aria-busy={busy} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string }): ReactNode {
  return <Button className="button quiet square" aria-label={label} title={label} {...rest} />;
}

export function CopyButton({ label, text }: { label: string; text: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);

  // Browsers offer no clipboard to a page served over plain HTTP from another machine.
  if (!isSecureContext) return null;
  return (
    <IconButton
      label={copied ? "Copied" : label}
      icon={copied ? "check" : "copy"}
      onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(true))}
    />
  );
}
