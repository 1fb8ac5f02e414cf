-- What webhooks and named consumers store of their filters. JSON is kept as text, because jsonb would
-- respell its numbers and refuse some of its strings.

-- The webhook's `where`.
alter table feedgate.webhooks add column conditions text not null default '[]';

alter table feedgate.positions
  -- For a named position: the filter that it was last used with, and a digest of that and of the reader's rights.
  add column filter text,
  add column filter_digest uuid,
  -- No event from `quiet_after` to `quiet_to` passes that filter. So a consumer whose filter rarely matches
  -- need not read that part of the log again, and does not expire when retention removes it.
  add column quiet_after uuid,
  add column quiet_to uuid;

-- Where a reader of this position starts.
create function feedgate.resume_cursor(cursor uuid, quiet_after uuid, quiet_to uuid) returns uuid language sql immutable
return case when cursor >= quiet_after then greatest(cursor, quiet_to) else cursor end;
