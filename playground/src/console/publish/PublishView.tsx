import { type ReactNode, useState } from "react";
import { type EventType, fetchEventTypes } from "../../gateway/events";
import { Failure } from "../../shell/Failure";
import { useLoad } from "../../ui/async";
import { Loading } from "../../ui/status";
import { PublishForm } from "./PublishForm";

export function PublishView(): ReactNode {
  const { value: catalogue, error, reload } = useLoad(fetchEventTypes);
  // Null stands for an event outside the catalogue; undefined for no choice yet.
  const [chosen, setChosen] = useState<EventType | null>();
  if (!catalogue && !error) return <Loading />;

  const types = (catalogue ?? []).toSorted((a, b) => a.category.localeCompare(b.category));
  const type = chosen === undefined ? (types[0] ?? null) : chosen;
  return (
    <div className="split">
      <Catalogue types={types} current={type} onChoose={setChosen} />
      <div className="sheet stack">
        <Failure error={error} onRetry={reload} />
        <PublishForm type={type} />
      </div>
    </div>
  );
}

interface CatalogueProps {
  types: EventType[];
  current: EventType | null;
  onChoose(type: EventType | null): void;
}

function Catalogue({ types, current, onChoose }: CatalogueProps): ReactNode {
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const found = types.filter((type) =>
    `${type.name} ${type.category}`.toLowerCase().includes(wanted),
  );
  const categories = [...new Set(found.map((type) => type.category))];
  const choice = (type: EventType | null) => (
    <label key={type?.name} className="choice clipped">
      <input type="radio" name="type" checked={type === current} onChange={() => onChoose(type)} />
      {type?.name ?? "Custom event"}
    </label>
  );

  return (
    <aside className="picker catalogue" aria-label="Catalogue">
      <header>
        <input
          className="control"
          type="search"
          aria-label="Search the catalogue"
          placeholder="Search the catalogue"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      </header>
      {choice(null)}
      {categories.map((category) => (
        <section key={category}>
          <h2 className="caption clipped">{category}</h2>
          {found.filter((type) => type.category === category).map(choice)}
        </section>
      ))}
      {found.length === 0 && (
        <p className="muted">
          {types.length > 0 ? "No event type matches." : "The catalogue is empty."}
        </p>
      )}
    </aside>
  );
}
