-- Work that is done in batches, and that any node can carry on with.

create table feedgate.maintenance_jobs (
  name text primary key,
  -- Where the next batch starts, in the job's own terms.
  progress jsonb,
  -- When the job last found nothing left to do.
  succeeded_at timestamptz,
  -- Why its last batch failed, if it did.
  error text
) with (fillfactor = 20);

-- Erasures that took more than one batch.
create table feedgate.erasures (
  id uuid primary key,
  -- Which events to erase; null once they are all gone.
  selection jsonb,
  progress jsonb not null,
  touched_at timestamptz not null default now()
);

-- Webhooks that are gone, and whose deliveries are not all deleted yet.
create table feedgate.deleted_webhooks (
  id uuid primary key,
  deleted_to uuid not null default '00000000-0000-0000-0000-000000000000'
);

-- As before, but without stepping over the dead rows of a log that retention has emptied.
create or replace function feedgate.head() returns uuid language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
declare
  oldest_cursor uuid := (select greatest(purged_to, origin) from feedgate.log_state);
begin
  return coalesce((select id from feedgate.events where id > oldest_cursor order by id desc limit 1), oldest_cursor);
end $$;
