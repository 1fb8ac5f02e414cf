-- What it takes to limit, list and delete what an organization and its callers store.

-- Null is the default.
alter table feedgate.organizations add column user_rate_limit text;

create constraint trigger note_rate_limit_or_deletion after update of user_rate_limit or delete on feedgate.organizations
  initially deferred for each row execute function feedgate.note_change('organization', 'id', 'id');

-- The journal now names the event type that has changed, so that a node reads only that one again.
drop trigger note_change on feedgate.event_types;
create constraint trigger note_change after insert or update or delete on feedgate.event_types
  initially deferred for each row execute function feedgate.note_change('organization', 'organization', 'name');

-- What a list of names counts for in a limit on stored bytes: its text, and 64 bytes for each entry.
create function feedgate.list_bytes(names text[]) returns bigint language sql immutable
return coalesce(octet_length(array_to_string(names, '')) + 64 * cardinality(names), 0);

alter table feedgate.positions
  -- Whose position it is. These are null in a row from before this migration, until it is next used.
  add column organization text collate "C",
  add column subject uuid,
  -- For a named position: its user or client, its name and its feeds, for `feedgate status`.
  add column consumer jsonb,
  -- The client closed its connection on purpose, as a browser does when its tab is closed.
  add column is_closed boolean not null default false,
  -- When the sweep next looks at the row. Saving a cursor leaves this as it is, and so updates no index.
  add column check_at timestamptz not null default now();

create index positions_subject on feedgate.positions (organization, subject, named) where organization is not null;
create index positions_check on feedgate.positions (check_at);

-- How long a position is kept after its last use.
create function feedgate.position_lifetime(named boolean, is_closed boolean) returns interval language sql immutable
return case when named then interval '1 year' when is_closed then interval '1 day' else interval '30 days' end;
