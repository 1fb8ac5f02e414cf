-- `feedgate.publish` runs with its caller's rights, and hands the event to three triggers:
--
--   1. check_producer  refuses a caller who was not granted the function;
--   2. check_event     raises if the event is not valid;
--   3. move_to_outbox  runs at commit, so that outbox positions follow the order of commits.
--
-- Only the last two have the owner's rights, and they see nothing but built-in, concrete types. A cast
-- that a caller has defined for `data` therefore runs as that caller.

-- A row lives only from the call to the commit, so the table needs no index and no WAL.
create unlogged table feedgate.staged_events (
  organization text,
  event text,
  category text,
  group_id text,
  user_id text,
  data json,
  feeds text[],
  device jsonb,
  occurred_at timestamptz,
  level text,
  request_id text,
  batch_id text,
  error json,
  idempotency_key text,
  to_users text[],
  to_groups text[]
);
-- `check_producer` decides who may insert.
grant insert on feedgate.staged_events to public;

-- These repeat what `input` holds, so that an erasure can find them.
alter table feedgate.outbox add column to_users text[], add column to_groups text[];
alter table feedgate.outbox_rejects add column to_users text[], add column to_groups text[];

-- A function cannot be given more parameters, so this makes a new one and copies the grants of the old one.
-- The old one cannot be dropped if the application has bound something to it. So it first loses the owner's
-- rights, and only calls the new one.
create or replace function feedgate.publish(
  organization text, event text, category text default null, group_id text default null,
  user_id text default null, data anycompatible default null::text, feeds text[] default null,
  device jsonb default null, "timestamp" timestamptz default null, level text default null,
  request_id text default null, batch_id text default null, error json default null,
  idempotency_key text default null
) returns void language plpgsql security invoker set search_path = pg_catalog, pg_temp as $$
begin
  perform feedgate.publish(organization, event, category, group_id, user_id, data, feeds, device, "timestamp",
                           level, request_id, batch_id, error, idempotency_key);
end $$;
alter function feedgate.publish rename to publish_without_recipients;

create function feedgate.publish(
  organization text, event text, category text default null, group_id text default null,
  user_id text default null, data anycompatible default null::text, feeds text[] default null,
  device jsonb default null, "timestamp" timestamptz default null, level text default null,
  request_id text default null, batch_id text default null, error json default null,
  idempotency_key text default null, to_users text[] default null, to_groups text[] default null
) returns void language plpgsql security invoker set search_path = pg_catalog, pg_temp as $$
begin
  insert into feedgate.staged_events
  values (organization, event, category, group_id, user_id, coalesce(data::text, '{}')::json, feeds, device,
          "timestamp", level, request_id, batch_id, error, idempotency_key, to_users, to_groups);
end $$;
revoke all on function feedgate.publish from public;

do $$
declare
  granted record;
begin
  for granted in
    select case when grantee = 0 then 'public' else grantee::regrole::text end as role, is_grantable
    from pg_proc, aclexplode(proacl) where oid = 'feedgate.publish_without_recipients'::regproc
  loop
    execute format('grant execute on function feedgate.publish to %s %s', granted.role,
                   case when granted.is_grantable then 'with grant option' end);
  end loop;
  begin
    drop function feedgate.publish_without_recipients;
  exception when dependent_objects_still_exist then
    -- A view or a function of the application is bound to it, and goes on using it.
  end;
end $$;

-- A restore without privileges (`pg_restore --no-acl`) leaves every function executable by PUBLIC. So the
-- privilege counts only if it was given to one of the caller's roles, or if the schema is open to PUBLIC
-- as well, which takes a deliberate GRANT. The trigger's argument is the function's name.
create function feedgate.check_producer() returns trigger language plpgsql
security invoker set search_path = pg_catalog, pg_temp as $$
declare
  public_role constant oid := 0;
begin
  if not exists (
    select from pg_proc p, aclexplode(coalesce(p.proacl, acldefault('f', p.proowner))) granted
    where p.oid = ('feedgate.' || tg_argv[0])::regproc
      and case when granted.grantee = public_role then has_schema_privilege('public', 'feedgate', 'usage')
               else pg_has_role(granted.grantee, 'usage') end)
  then
    raise insufficient_privilege using
      message = 'permission denied for function ' || tg_argv[0],
      hint = format('GRANT EXECUTE ON FUNCTION feedgate.%s TO %I', tg_argv[0], current_user);
  end if;
  return new;
end $$;

-- Returns what the ids add to their event's size.
create function feedgate.check_recipient_ids(field text, ids text[]) returns bigint language plpgsql strict as $$
begin
  if cardinality(ids) > 1000 or array_ndims(ids) > 1 then
    perform feedgate.refuse(field, 'must be a list of at most 1,000 ids');
  end if;
  perform feedgate.check_name(field, coalesce(id, '')) from unnest(ids) id;
  return (select sum(octet_length(id) + 24) from (select distinct unnest(ids)) given (id));
end $$;

-- The gateway validates every row again with the code behind all other ways in. The checks here exist
-- so that a mistake raises in the producer's transaction instead of ending up in `outbox_rejects`.
create function feedgate.check_event() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp as $$
declare
  envelope_bytes int;
  recipient_bytes int := 0;
begin
  -- After a restore, anyone could attach this function to a table whose columns have types of their own.
  if tg_table_schema <> 'feedgate' then
    raise insufficient_privilege using message = 'permission denied for function check_event';
  end if;
  if not exists (select from feedgate.organizations o where o.id = new.organization) then
    perform feedgate.refuse('organization', 'does not exist');
  end if;

  new.feeds := upper(new.feeds::text)::text[];
  new.occurred_at := coalesce(new.occurred_at, clock_timestamp());
  new.category := coalesce(
    new.category,
    (select t.category from feedgate.event_types t where t.organization = new.organization and t.name = new.event),
    substring(new.event from '^([^.]+)\.'));

  perform feedgate.check_name('event', coalesce(new.event, ''), true),
          feedgate.check_name('category', new.category, true),
          feedgate.check_name('group_id', new.group_id),
          feedgate.check_name('user_id', new.user_id),
          feedgate.check_name('level', new.level),
          feedgate.check_name('request_id', new.request_id),
          feedgate.check_name('batch_id', new.batch_id),
          feedgate.check_name('idempotency_key', new.idempotency_key);
  case
    when new.category is null then
      perform feedgate.refuse('category', 'is required: the event is not in the catalogue and has no dot');
    when json_typeof(new.data) is distinct from 'object' then
      perform feedgate.refuse('data', 'must be a JSON object');
    when not new.feeds <@ array['USER', 'GROUP'] or array_ndims(new.feeds) > 1 then
      perform feedgate.refuse('feeds', 'may hold only USER and GROUP');
    when ('USER' = any(new.feeds) and new.user_id is null) or ('GROUP' = any(new.feeds) and new.group_id is null) then
      perform feedgate.refuse('feeds', 'names a feed whose id is not set');
    when not new.occurred_at between '0001-01-02Z' and '9999-12-31Z' then
      perform feedgate.refuse('timestamp', 'is out of range');
    else
  end case;
  if new.device is not null then
    if not jsonb_path_match(new.device, 'strict $.uid.type() == "string"', silent => true) is true
       or new.device - 'uid' - 'imei' <> '{}' or jsonb_typeof(new.device -> 'imei') not in ('string', 'null') then
      perform feedgate.refuse('device', 'must be an object with a string "uid" and an optional string "imei"');
    end if;
    perform feedgate.check_name('device.uid', new.device ->> 'uid'),
            feedgate.check_name('device.imei', new.device ->> 'imei');
  end if;
  perform feedgate.check_depth('data', new.data::text), feedgate.check_depth('error', new.error::text);

  if new.to_users is not null or new.to_groups is not null then
    recipient_bytes := coalesce(feedgate.check_recipient_ids('to_users', new.to_users), 0)
                     + coalesce(feedgate.check_recipient_ids('to_groups', new.to_groups), 0);
  end if;

  if octet_length(new.data::text) + coalesce(octet_length(new.error::text), 0) + recipient_bytes > 250000 then
    -- The values without white space, and the bytes that the envelope's keys, id and timestamp add to them.
    envelope_bytes := 187 + octet_length(regexp_replace(
      json_build_array(coalesce(new.level, 'INFO'), new.event, new.category, new.group_id, new.user_id,
                       new.request_id, new.batch_id, new.error, new.data)::text,
      '("(?:[^"\\]|\\.)*")|\s+', '\1', 'g'));
    if new.device is not null then
      envelope_bytes := envelope_bytes + 22
        + octet_length(json_build_array(new.device -> 'uid', new.device -> 'imei')::text);
    end if;
    if envelope_bytes + recipient_bytes > 262144 then
      perform feedgate.refuse('data', 'makes the envelope larger than 256 KiB');
    end if;
  end if;
  return new;
end $$;

create function feedgate.move_to_outbox() returns trigger language plpgsql
security definer set search_path = pg_catalog, pg_temp set enable_seqscan = off as $$
declare
  input text;
begin
  if tg_table_schema <> 'feedgate' then
    raise insufficient_privilege using message = 'permission denied for function move_to_outbox';
  end if;
  input := json_build_object(
    'event', new.event, 'category', new.category, 'groupId', new.group_id, 'userId', new.user_id,
    'feeds', new.feeds, 'device', new.device,
    'timestamp', to_char(new.occurred_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'),
    'level', new.level, 'requestId', new.request_id, 'batchId', new.batch_id, 'error', new.error,
    'data', new.data, 'idempotencyKey', new.idempotency_key);
  -- Otherwise the keys are left out, so that a 0.1.0 node can drain the row during an upgrade.
  if new.to_users is not null or new.to_groups is not null then
    input := format('%s, "toUsers": %s, "toGroups": %s}', left(input, -1),
                    to_json(coalesce(new.to_users, '{}')), to_json(coalesce(new.to_groups, '{}')));
  end if;
  insert into feedgate.outbox (organization, user_id, group_id, device_uid, input, to_users, to_groups)
  values (new.organization, new.user_id, new.group_id, new.device ->> 'uid', input, new.to_users, new.to_groups);
  delete from feedgate.staged_events where ctid = new.ctid;
  return null;
end $$;

create trigger check_producer before insert on feedgate.staged_events
  for each statement execute function feedgate.check_producer('publish');
create trigger check_event before insert on feedgate.staged_events
  for each row execute function feedgate.check_event();
create constraint trigger move_to_outbox after insert on feedgate.staged_events
  initially deferred for each row execute function feedgate.move_to_outbox();
-- Otherwise a session with `session_replication_role = replica` would lose its events.
alter table feedgate.staged_events
  enable always trigger check_producer,
  enable always trigger check_event,
  enable always trigger move_to_outbox;

-- Gives back the one kind of privilege that a restore without privileges takes away and no operator would grant.
create function feedgate.repair_privileges() returns void language plpgsql as $$
declare
  staging text;
begin
  foreach staging in array array['feedgate.staged_events', 'feedgate.staged_members'] loop
    if not has_table_privilege('public', staging, 'insert') then
      execute format('grant insert on %s to public', staging);
    end if;
  end loop;
end $$;
