-- Publishing from SQL. Producers write here, in their own transactions, and a node moves each committed
-- row to the log. They never take the append lock, so an open transaction holds up no one.

create table feedgate.outbox (
  position bigint generated always as identity primary key,
  transaction xid8 not null default pg_current_xact_id(),
  organization text not null,
  user_id text,
  group_id text,
  device_uid text,
  -- An EventInput as JSON.
  input text not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
create index outbox_transaction on feedgate.outbox (transaction);

-- Rows that `publish` let through and the gateway refused.
create table feedgate.outbox_rejects (
  position bigint primary key,
  organization text not null,
  user_id text,
  group_id text,
  device_uid text,
  input text not null,
  reason text not null,
  rejected_at timestamptz not null default now()
);

-- The oldest committed rows, without stepping over the dead ones that vacuum has yet to remove.
-- The caller vouches that every row visible in `seen` and below `floor` (null: all of them) is gone,
-- so the scan starts at `floor` or at the first row of a transaction that has committed since.
-- There is always a row, to carry the snapshot for the next call.
create function feedgate.read_outbox(seen pg_snapshot, floor bigint, max_rows int, max_bytes int)
returns table (snapshot text, "position" bigint, organization text, input text) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  if floor is null and seen::text = pg_current_snapshot()::text then
    snapshot := seen;
    return next;
    return;
  end if;
  return query
    -- Rows of transactions that are still open are never visited, however many they are: the index is
    -- probed only for those that were open and have ended, and between the ones that are open now.
    with edges as (
      select edge, lead(edge) over (order by edge) as next_edge
      from (select pg_snapshot_xip(pg_current_snapshot()) union select pg_snapshot_xmax(seen)
            union select pg_snapshot_xmax(pg_current_snapshot())) known (edge)
      where edge >= pg_snapshot_xmax(seen)
    ), late as materialized (
      select found.position from edges, lateral (
        select o.position from feedgate.outbox o where o.transaction > edge and o.transaction < next_edge offset 0) found
      union all
      select found.position
      from (select pg_snapshot_xip(seen) union all select pg_snapshot_xmax(seen)) was_open (id), lateral (
        select o.position from feedgate.outbox o
        where o.transaction = id and pg_visible_in_snapshot(id, pg_current_snapshot()) offset 0) found
    ), oldest as (
      select o.*, sum(octet_length(o.input)) over (order by o.position) as bytes
      from feedgate.outbox o where o.position >= least(floor, (select min(late.position) from late))
      order by o.position limit max_rows
    )
    select taken.snapshot, oldest.position, oldest.organization, oldest.input
    from (select pg_current_snapshot()::text as snapshot) taken
    left join oldest on oldest.bytes - octet_length(oldest.input) < max_bytes
    order by oldest.position;
end $$;

-- Deletes all of these rows, or none if another node or an erasure has taken any.
create function feedgate.take_from_outbox(positions bigint[]) returns boolean language plpgsql as $$
begin
  if cardinality(positions) <> (select count(*) from (
    select from feedgate.outbox where position = any(positions) order by position for update) held)
  then
    return false;
  end if;
  delete from feedgate.outbox where position = any(positions);
  return true;
end $$;

create function feedgate.refuse(field text, cause text) returns void language plpgsql as $$
begin
  raise exception 'feedgate.publish: %: %', field, cause using errcode = 'invalid_parameter_value';
end $$;

create function feedgate.check_name(field text, value text, ascii_only boolean default false)
returns void language plpgsql strict as $$
begin
  case
    when value = '' then perform feedgate.refuse(field, 'must not be empty');
    when octet_length(value) > 255 then perform feedgate.refuse(field, 'is longer than 255 bytes');
    when ascii_only and value ~ '[^ -~]' then perform feedgate.refuse(field, 'must be printable ASCII');
    when value ~ '[\x01-\x1f\x7f-\x9f]' then perform feedgate.refuse(field, 'must not hold control characters');
    else
  end case;
end $$;

create function feedgate.check_depth(field text, value text) returns void language plpgsql strict as $$
declare
  brackets text;
begin
  if length(value) - length(translate(value, '[{', '')) <= 64 then
    return;
  end if;
  brackets := translate(regexp_replace(value, '"(?:[^"\\]|\\.)*"|[^][{}"]+', '', 'g'), '{}', '[]');
  for level in 1..64 loop
    brackets := replace(brackets, '[]', '');
  end loop;
  if brackets <> '' then
    perform feedgate.refuse(field, 'is nested more than 64 deep');
  end if;
end $$;

-- The gateway validates every row again with the code behind all other ways in. The checks here exist
-- so that a mistake raises in the producer's transaction instead of ending up in `outbox_rejects`.
create function feedgate.publish(
  organization text, event text, category text default null, group_id text default null,
  user_id text default null, data anycompatible default null::text, feeds text[] default null,
  device jsonb default null, "timestamp" timestamptz default null, level text default null,
  request_id text default null, batch_id text default null, error json default null,
  idempotency_key text default null
) returns void language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  payload json := coalesce(data::text, '{}');
  routes text[] := upper(feeds::text)::text[];
  occurred timestamptz := coalesce("timestamp", clock_timestamp());
  envelope_bytes int;
begin
  if not exists (select from feedgate.organizations o where o.id = organization) then
    perform feedgate.refuse('organization', 'does not exist');
  end if;
  category := coalesce(category,
    (select t.category from feedgate.event_types t where t.organization = publish.organization and t.name = event),
    substring(event from '^([^.]+)\.'));
  perform feedgate.check_name('event', coalesce(event, ''), true), feedgate.check_name('category', category, true),
          feedgate.check_name('group_id', group_id), feedgate.check_name('user_id', user_id),
          feedgate.check_name('level', level), feedgate.check_name('request_id', request_id),
          feedgate.check_name('batch_id', batch_id), feedgate.check_name('idempotency_key', idempotency_key);
  case
    when category is null then
      perform feedgate.refuse('category', 'is required: the event is not in the catalogue and has no dot');
    when json_typeof(payload) <> 'object' then
      perform feedgate.refuse('data', 'must be a JSON object');
    when not routes <@ array['USER', 'GROUP'] or array_ndims(routes) > 1 then
      perform feedgate.refuse('feeds', 'may hold only USER and GROUP');
    when ('USER' = any(routes) and user_id is null) or ('GROUP' = any(routes) and group_id is null) then
      perform feedgate.refuse('feeds', 'names a feed whose id is not set');
    when not occurred between '0001-01-02Z' and '9999-12-31Z' then
      perform feedgate.refuse('timestamp', 'is out of range');
    else
  end case;
  if device is not null then
    if not jsonb_path_match(device, 'strict $.uid.type() == "string"', silent => true) is true
       or device - 'uid' - 'imei' <> '{}' or jsonb_typeof(device -> 'imei') not in ('string', 'null') then
      perform feedgate.refuse('device', 'must be an object with a string "uid" and an optional string "imei"');
    end if;
    perform feedgate.check_name('device.uid', device ->> 'uid'), feedgate.check_name('device.imei', device ->> 'imei');
  end if;
  perform feedgate.check_depth('data', payload::text), feedgate.check_depth('error', error::text);

  if octet_length(payload::text) + coalesce(octet_length(error::text), 0) > 250000 then
    -- The values, compacted, and the bytes that the envelope's keys, id and timestamp add to them.
    envelope_bytes := 187 + case when device is null then 0 else 25 end + octet_length(regexp_replace(
      json_build_array(coalesce(level, 'INFO'), event, category, group_id, user_id, request_id, batch_id, error,
                       payload)::text,
      '("(?:[^"\\]|\\.)*")|\s+', '\1', 'g'))
      + case when device is null then 0 else octet_length(json_build_array(device -> 'uid', device -> 'imei')::text) - 3 end;
    if envelope_bytes > 262144 then
      perform feedgate.refuse('data', 'makes the envelope larger than 256 KiB');
    end if;
  end if;

  insert into feedgate.outbox (organization, user_id, group_id, device_uid, input)
  values (organization, user_id, group_id, device ->> 'uid', json_build_object(
    'event', event, 'category', category, 'groupId', group_id, 'userId', user_id, 'feeds', routes,
    'device', device, 'timestamp', to_char(occurred at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
    'level', level, 'requestId', request_id, 'batchId', batch_id, 'error', error, 'data', payload,
    'idempotencyKey', idempotency_key));
end $$;

-- It can name any organization.
revoke all on function feedgate.publish from public;
