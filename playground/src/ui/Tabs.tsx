import { type KeyboardEvent, type ReactNode, useId } from "react";

const STEPS: Record<string, number> = { ArrowRight: 1, ArrowLeft: -1 };

interface Props<Label> {
  labels: readonly Label[];
  current: Label;
  onChoose(label: NoInfer<Label>): void;
  children: ReactNode;
}

export function Tabs<Label extends string>(props: Props<Label>): ReactNode {
  const { labels, current, onChoose, children } = props;
  const panelId = useId();

  function onKeyDown(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step) return;
    const next = (labels.indexOf(current) + step + labels.length) % labels.length;
    const tab = event.currentTarget.children[next] as HTMLElement;
    tab.focus();
    tab.click();
  }

  return (
    <>
      <div className="tabs" role="tablist" onKeyDown={onKeyDown}>
        {labels.map((label) => (
          <button
            key={label}
            type="button"
            role="tab"
            aria-selected={label === current}
            aria-controls={panelId}
            tabIndex={label === current ? 0 : -1}
            onClick={() => onChoose(label)}
          >
            {label}
          </button>
        ))}
      </div>
      <div id={panelId} className="stack" role="tabpanel" aria-label={current}>
        {children}
      </div>
    </>
  );
}
