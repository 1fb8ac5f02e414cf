import { memo, type ReactNode, useId, useState } from "react";
import { type Filter, fetchEventTypes } from "../../gateway/events";
import { useLoad } from "../../ui/async";
import { Button } from "../../ui/Button";
import { Form, Input, Select, type Values } from "../../ui/Form";
import type { EventStream } from "./stream";

type Feed = "all" | "groupId" | "userId";

interface Props {
  stream: EventStream;
  filter: Filter;
}

export function isFiltered(filter: Filter): boolean {
  return Object.values(filter).some(Boolean);
}

/** The gateway applies these, to history and live events alike. */
export const Filters = memo(function Filters({ stream, filter }: Props): ReactNode {
  const [feed, setFeed] = useState(feedOf(filter));
  // The catalogue only offers suggestions here, so the form does without it if it fails to load.
  const catalogue = useLoad(fetchEventTypes).value ?? [];
  const apply = (values: Values) =>
    stream.start({
      groupId: values.text("groupId"),
      userId: values.text("userId"),
      types: values.list("types"),
      categories: values.list("categories"),
    });
  const clear = () => {
    setFeed("all");
    void stream.start({});
  };

  return (
    <Form className="filters" aria-label="Filters" onValues={apply} onReset={clear}>
      <Select label="Feed" value={feed} onChange={(event) => setFeed(event.target.value as Feed)}>
        <option value="all">All events</option>
        <option value="groupId">Group feed</option>
        <option value="userId">User feed</option>
      </Select>
      {feed !== "all" && (
        <Input
          key={feed}
          name={feed}
          label={feed === "groupId" ? "Group" : "User"}
          defaultValue={filter[feed]}
          required
        />
      )}
      <ListInput
        name="types"
        label="Types"
        placeholder="Any, or alarm.*, device.online"
        items={filter.types}
        suggestions={catalogue.map((type) => type.name)}
      />
      <ListInput
        name="categories"
        label="Categories"
        placeholder="Any"
        items={filter.categories}
        suggestions={catalogue.map((type) => type.category)}
      />
      <Button type="submit">Apply</Button>
      {isFiltered(filter) && (
        <Button type="reset" kind="quiet">
          Clear
        </Button>
      )}
    </Form>
  );
});

function feedOf({ groupId, userId }: Filter): Feed {
  return groupId ? "groupId" : userId ? "userId" : "all";
}

interface ListProps {
  name: string;
  label: string;
  placeholder: string;
  items?: string[];
  suggestions: string[];
}

function ListInput({ items = [], suggestions, ...rest }: ListProps): ReactNode {
  const list = useId();
  return (
    <>
      <Input {...rest} list={list} defaultValue={items.join(", ")} />
      <datalist id={list}>
        {[...new Set(suggestions)].map((suggestion) => (
          <option key={suggestion} value={suggestion} />
        ))}
      </datalist>
    </>
  );
}
