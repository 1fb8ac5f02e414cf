-- Holds, pacing, ordering, custom headers, resending and notices for webhooks.

create type feedgate.order_key as enum ('none', 'device', 'user', 'group', 'all');

alter table feedgate.webhooks
  add column rate_per_second integer,
  add column order_by feedgate.order_key not null default 'none',
  -- The values are encrypted together, in the order of the names.
  add column header_names text[] not null default '{}',
  add column header_values bytea,
  -- The secrets from before `previous_secret` that still sign, oldest first, and when each stops.
  add column earlier_secrets bytea[] not null default '{}',
  add column earlier_overlaps_end_at timestamptz[] not null default '{}',
  -- The version at which the retry schedule or the order last changed.
  add column schedule_version integer not null default 0,
  add column filter_changed_at timestamptz default now();

-- What a webhook counts for in its organization's limit, as `Webhook::stored_bytes` counts it. Every new webhook
-- adds these up, so they are not worked out each time.
alter table feedgate.webhooks add column stored_bytes bigint not null generated always as (
  octet_length(url) + coalesce(octet_length(description), 0)
  + feedgate.list_bytes(types) + feedgate.list_bytes(groups) + feedgate.list_bytes(devices)
  + feedgate.list_bytes(header_names) + coalesce(octet_length(header_values), 0)
  + coalesce(octet_length(nullif(conditions, '[]'))
             + feedgate.list_bytes(string_to_array(nullif(conditions, '[]'), ',')), 0)) stored;
create index webhooks_organization on feedgate.webhooks (organization) include (client_id, stored_bytes);

-- The rest of what the sender remembers of a webhook, such as its hold. Null if there is nothing.
alter table feedgate.webhook_cursors add column sender_state jsonb;

alter type feedgate.delivery_status add value 'dismissed';

alter table feedgate.deliveries
  -- How many of its attempts do not count against the retry policy.
  add column excused_attempts integer not null default 0,
  -- Unsettled deliveries that share this are sent in id order. It is a hash of the event's order key, or 0 for
  -- a bulk redelivery. One that waits for its turn is 'pending' and has no `next_attempt_at`.
  add column queue_key bigint;
create index deliveries_queue on feedgate.deliveries (webhook_id, queue_key, id) where queue_key is not null;

-- The events between these two cursors are still to be queued for the webhook again.
create table feedgate.resends (
  id bigint generated always as identity primary key,
  webhook_id uuid not null references feedgate.webhooks on delete cascade,
  after uuid not null,
  before uuid not null
);
create index resends_webhook on feedgate.resends (webhook_id, id);

-- Commits what a lease holder has done: cursors first, which fences and locks, then the deliveries.
-- `attempts[i]` is a JSON array of one attempt, or empty for a delivery whose first attempt has not ended.
create function feedgate.record_progress(
  lease uuid, webhooks uuid[], cursors uuid[], successes timestamptz[], failing timestamptz[], missed timestamptz[],
  sender_states text[], ids uuid[], webhook_ids uuid[], event_ids uuid[], event_types text[],
  statuses feedgate.delivery_status[], numbers integer[], excused integer[], last_chances boolean[],
  queue_keys bigint[], next_attempts timestamptz[], attempts text[]
) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  -- A hold can make any number of attempts, so only the latest are kept.
  max_kept_attempts constant int := 50;
  held uuid[];
begin
  -- An erasure takes this lock alone, so it either sees these rows or they see it.
  perform pg_advisory_xact_lock_shared(1717920103, 4);
  with saved as (
    update feedgate.webhook_cursors c
    set cursor = greatest(c.cursor, p.cursor), last_success_at = greatest(c.last_success_at, p.success),
        failing_since = p.failing, missed_events_before = greatest(c.missed_events_before, p.missed),
        sender_state = p.sender_state::jsonb
    from unnest(webhooks, cursors, successes, failing, missed, sender_states)
         p (webhook_id, cursor, success, failing, missed, sender_state)
    where c.webhook_id = p.webhook_id and c.lease_id = lease
    returning c.webhook_id
  )
  select array_agg(webhook_id) into held from saved;

  insert into feedgate.deliveries as d
    (id, webhook_id, event_id, event_type, status, attempt_count, excused_attempts, last_chance, queue_key,
     next_attempt_at, attempts)
  select a.id, a.webhook_id, a.event_id, a.event_type, a.status, a.number, a.excused, a.last_chance, a.queue_key,
         a.next_attempt, a.attempt::jsonb
  from unnest(ids, webhook_ids, event_ids, event_types, statuses, numbers, excused, last_chances, queue_keys,
              next_attempts, attempts)
       a (id, webhook_id, event_id, event_type, status, number, excused, last_chance, queue_key, next_attempt, attempt)
  where a.webhook_id in (select unnest(held))
    -- A ping's id is its delivery's. Any other event may have been erased or purged meanwhile.
    and (a.id = a.event_id or exists (select from feedgate.events e where e.id = a.event_id offset 0))
  on conflict (id) do update
  set status = excluded.status, attempt_count = excluded.attempt_count, next_attempt_at = excluded.next_attempt_at,
      excused_attempts = excluded.excused_attempts, last_chance = excluded.last_chance, queue_key = excluded.queue_key,
      attempts = case when jsonb_array_length(d.attempts) < max_kept_attempts then d.attempts else d.attempts - 0 end
                 || excluded.attempts
  -- After a node's death its successor repeats attempts that may already be on record.
  where excluded.attempt_count > d.attempt_count
     -- A delivery whose first attempt never ended may have to wait in a queue instead.
     or (d.attempt_count = 0 and d.queue_key is null and excluded.queue_key is not null);
end $$;

create function feedgate.refuse_reserved_name() returns trigger language plpgsql
security invoker set search_path = pg_catalog, pg_temp as $$
begin
  raise invalid_parameter_value using
    message = 'feedgate.publish: event: must not start with "feedgate.", which is for the gateway''s own notices';
end $$;

create trigger refuse_reserved_name before insert on feedgate.staged_events
  for each row when (starts_with(new.event, 'feedgate.')) execute function feedgate.refuse_reserved_name();
alter table feedgate.staged_events enable always trigger refuse_reserved_name;

update feedgate.compatibility set oldest_schema_version = 17;
