-- Webhooks. Each is a cursor into the log, leased to one node; a backlog has no rows.

create type feedgate.retry_policy as enum ('exponential', 'fixed', 'stepped', 'custom', 'none');

create table feedgate.webhooks (
  id uuid primary key,
  organization text collate "C" not null,
  client_id uuid not null references feedgate.clients,
  url text not null,
  description text,
  active boolean not null default true,
  paused_reason text,
  types text[] not null,
  devices text[] not null,
  groups text[] not null,
  retry_policy feedgate.retry_policy not null,
  -- The waits in seconds that the policy comes to.
  retry_schedule integer[] not null,
  max_concurrency integer not null,
  -- Both encrypted. The previous secret also signs until `overlap_ends_at`.
  secret bytea not null,
  previous_secret bytea,
  overlap_ends_at timestamptz,
  starts_after uuid not null,
  version integer not null default 1,
  created_at timestamptz not null default now(),
  -- Touched to tell the lease holder that a ping or a replay is waiting.
  nudged_at timestamptz
);
create index webhooks_client on feedgate.webhooks (client_id, created_at);
create constraint trigger note_change after insert or update or delete on feedgate.webhooks
  initially deferred for each row execute function feedgate.note_change('webhook', 'organization', 'id');

-- One lease covers all of a node's webhooks. A node that loses it takes a new id, which fences its
-- earlier writes.
create table feedgate.leases (
  id uuid primary key,
  -- How many webhooks the node holds; null once it is draining and takes no more.
  held integer,
  -- Claims and releases name their round, so that one which timed out cannot take effect later.
  round bigint not null default 0,
  renewed_at timestamptz not null default now()
);

create table feedgate.webhook_cursors (
  webhook_id uuid primary key references feedgate.webhooks on delete cascade,
  lease_id uuid references feedgate.leases on delete set null,
  -- Every matching event up to here has had its first attempt.
  cursor uuid not null,
  last_success_at timestamptz,
  failing_since timestamptz,
  missed_events_before timestamptz
) with (fillfactor = 40);
create index webhook_cursors_lease on feedgate.webhook_cursors (lease_id);

create type feedgate.delivery_status as enum ('pending', 'delivered', 'failed', 'exhausted');

-- An id is the event's tick followed by the webhook's random half, so the primary key also finds an
-- event's deliveries and the oldest ones. There is no foreign key: writers lock the cursor row instead,
-- once per batch.
create table feedgate.deliveries (
  id uuid primary key,
  webhook_id uuid not null,
  event_id uuid not null,
  status feedgate.delivery_status not null,
  attempt_count integer not null,
  next_attempt_at timestamptz,
  -- A replayed dead letter gets one attempt, whatever the policy says.
  last_chance boolean not null default false,
  event_type text not null,
  attempts jsonb not null,
  -- Only a ping has one: it is not in the log.
  ping_envelope text
);
create index deliveries_webhook on feedgate.deliveries (webhook_id, id);
create index deliveries_undelivered on feedgate.deliveries (webhook_id, status, id) where status <> 'delivered';
create index deliveries_due on feedgate.deliveries (webhook_id, status, next_attempt_at, id)
  where next_attempt_at is not null;

-- Commits what a lease holder has done: cursors first, which fences and locks, then the attempts.
-- `attempts[i]` is a JSON array of one attempt, or empty for a first attempt that is still under way.
create function feedgate.record_attempts(
  lease uuid, webhooks uuid[], cursors uuid[], successes timestamptz[], failing timestamptz[], missed timestamptz[],
  ids uuid[], webhook_ids uuid[], event_ids uuid[], event_types text[], statuses feedgate.delivery_status[],
  numbers integer[], next_attempts timestamptz[], attempts text[]
) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
declare
  held uuid[];
begin
  -- An erasure takes this lock alone, so it either sees these rows or they see it.
  perform pg_advisory_xact_lock_shared(1717920103, 4);
  with saved as (
    update feedgate.webhook_cursors c
    set cursor = greatest(c.cursor, p.cursor), last_success_at = greatest(c.last_success_at, p.success),
        failing_since = p.failing, missed_events_before = greatest(c.missed_events_before, p.missed)
    from unnest(webhooks, cursors, successes, failing, missed) p (webhook_id, cursor, success, failing, missed)
    where c.webhook_id = p.webhook_id and c.lease_id = lease
    returning c.webhook_id
  )
  select array_agg(webhook_id) into held from saved;

  insert into feedgate.deliveries as d
    (id, webhook_id, event_id, event_type, status, attempt_count, next_attempt_at, attempts)
  select a.id, a.webhook_id, a.event_id, a.event_type, a.status, a.number, a.next_attempt, a.attempt::jsonb
  from unnest(ids, webhook_ids, event_ids, event_types, statuses, numbers, next_attempts, attempts)
       a (id, webhook_id, event_id, event_type, status, number, next_attempt, attempt)
  where a.webhook_id in (select unnest(held))
    -- A ping's id is its delivery's. Any other event may have been erased or purged meanwhile.
    and (a.id = a.event_id or exists (select from feedgate.events e where e.id = a.event_id offset 0))
  on conflict (id) do update
  set status = excluded.status, attempt_count = excluded.attempt_count, next_attempt_at = excluded.next_attempt_at,
      attempts = d.attempts || excluded.attempts, last_chance = false
  -- After a node's death its successor repeats attempts that may already be on record.
  where excluded.attempt_count > d.attempt_count;
end $$;
