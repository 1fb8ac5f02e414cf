-- The event log: one table whose ids rise in commit order.
--
-- A tick is the ordered half of an id: Unix milliseconds << 12 | a counter that carries into them.
-- Advisory locks use the class 1717920103 ("feeg"): 1 append, 2 partitions, 3 purge, 4 erasure.

create table feedgate.events (
  id uuid not null,
  -- Hashes of the feeds' names: integer keys make the indexes small and quick to write.
  organization_feed bigint not null,
  user_feed bigint,
  group_feed bigint,
  to_user boolean not null,
  to_group boolean not null,
  -- For operators; the gateway reads it from `route`.
  organization text collate "C" not null,
  -- The names that decide who gets the event, packed by src/log/route.rs.
  route bytea not null,
  envelope text not null,
  primary key (id)
) partition by range (id);
-- Compressing a large envelope would cost more, under the append lock, than writing it.
alter table feedgate.events alter envelope set storage external, alter route set storage plain;
create index events_organization on feedgate.events (organization_feed, id);
create index events_user on feedgate.events (user_feed, id) where user_feed is not null;
create index events_group on feedgate.events (group_feed, id) where group_feed is not null;

-- The last tick handed out. A sequence, unlike a row, does not slow down behind a long transaction.
create sequence feedgate.last_tick minvalue 0 start 0;

create table feedgate.event_keys (key uuid primary key, event_id uuid not null);
create index event_keys_age on feedgate.event_keys (event_id);

-- Per feed, the newest event that retention has removed. A group's events that were not routed to its
-- feed, which only webhooks see, count under the complement of its key.
create table feedgate.watermarks (feed bigint primary key, purged_to uuid not null);
create index watermarks_age on feedgate.watermarks (purged_to);

create function feedgate.clock_tick() returns bigint language sql volatile
return floor(extract(epoch from clock_timestamp()) * 1000)::bigint << 12;

create function feedgate.tick_id(tick bigint, random_half bytea) returns uuid language sql immutable
return encode(int8send(((tick >> 12) << 16) | 28672 | (tick & 4095)) || random_half, 'hex')::uuid;

-- A cursor just before every event that arrives at `moment` or later.
create function feedgate.cursor_at(moment timestamptz) returns uuid language sql stable
return feedgate.tick_id(floor(extract(epoch from moment) * 1000)::bigint << 12, '\x8000000000000000');

create table feedgate.log_state (
  single boolean primary key default true check (single),
  -- The head of a log that holds no event.
  origin uuid not null,
  -- The newest of all watermarks, and the newest of those that have been deleted.
  purged_to uuid,
  forgotten_to uuid
);
insert into feedgate.log_state (origin) values (feedgate.cursor_at(now()));
select setval('feedgate.last_tick', floor(extract(epoch from now()) * 1000)::bigint << 12);

-- Every event up to the head is committed, and every later commit gets a higher id.
create function feedgate.head() returns uuid language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_sort = off set jit = off as $$
begin
  return (select greatest((select id from feedgate.events order by id desc limit 1), purged_to, origin)
          from feedgate.log_state);
end $$;

-- No honest cursor lies past this one: it covers both the log's end and the clock.
create function feedgate.latest_cursor() returns uuid language plpgsql as $$
declare
  last_tick bigint := (select last_value from feedgate.last_tick);
begin
  return feedgate.tick_id(greatest(last_tick, feedgate.clock_tick()) | 4095, '\xbfffffffffffffff');
end $$;

-- Appends a batch. Call it as a statement of its own: the lock that orders the ids is held until commit.
-- Event i gets the tick `base + i`, unless its key is known: then `originals` has the first event's id.
-- `tails` are the envelopes from just after their ids. Returns no row if an outbox row was already gone.
create function feedgate.append(
  node text, random_half bytea, outbox_rows bigint[], keys uuid[],
  organization_feeds bigint[], user_feeds bigint[], group_feeds bigint[], to_users boolean[], to_groups boolean[],
  organizations text[], routes bytea[], tails text[]
) returns table (previous bigint, base bigint, originals uuid[]) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off as $$
begin
  if current_setting('synchronous_commit') = 'off' then
    perform set_config('synchronous_commit', 'on', true);
  end if;
  if outbox_rows is not null then
    if not feedgate.take_from_outbox(outbox_rows) then
      return;
    end if;
  end if;

  perform pg_advisory_xact_lock(1717920103, 1);
  select last_value into previous from feedgate.last_tick;
  base := greatest(previous, feedgate.clock_tick());

  if keys is not null then
    insert into feedgate.event_keys
    select key, feedgate.tick_id(base + i, random_half)
    from unnest(keys) with ordinality as batch (key, i) where key is not null
    on conflict do nothing;
    originals := array(
      select nullif((select event_id from feedgate.event_keys k where k.key = batch.key),
                    feedgate.tick_id(base + i, random_half))
      from unnest(keys) with ordinality as batch (key, i));
  end if;

  insert into feedgate.events
  select id, organization_feed, user_feed, group_feed, to_user, to_group, organization, route,
         concat('{"version":"1.0","eventId":"', id, tail)
  from (
    select feedgate.tick_id(generate_series(base + 1, base + cardinality(tails)), random_half) as id,
           unnest(originals) as original, unnest(organization_feeds) as organization_feed,
           unnest(user_feeds) as user_feed, unnest(group_feeds) as group_feed,
           unnest(to_users) as to_user, unnest(to_groups) as to_group, unnest(organizations) as organization,
           unnest(routes) as route, unnest(tails) as tail
    offset 0
  ) batch
  where original is null;

  -- Only now: setval survives a rollback.
  perform setval('feedgate.last_tick', base + cardinality(tails)), pg_notify('feedgate', node);
  return next;
end $$;

-- What a reader must know after a page, as two UUIDs: the watermark below which a cursor has missed an
-- event of one of `feeds` (with none, of the whole log), and the latest cursor. It is volatile so that it
-- sees a watermark that was committed while the page was being read.
create function feedgate.bounds(feeds bigint[]) returns bytea language plpgsql volatile as $$
declare
  watermark uuid := (
    select case when cardinality(feeds) = 0 then s.purged_to else greatest(s.forgotten_to, (
      select max(w.purged_to::text collate "C")::uuid from feedgate.watermarks w where w.feed = any(feeds))) end
    from feedgate.log_state s);
begin
  return uuid_send(coalesce(watermark, '00000000-0000-0000-0000-000000000000')) || uuid_send(feedgate.latest_cursor());
end $$;

-- Partitions are named events_FROM_TO, in Unix milliseconds, and leave no hole between them.
create view feedgate.partitions as
select c.relname::text as name, split_part(c.relname, '_', 3)::bigint as ends_ms,
       i.inhrelid is not null as attached, coalesce(i.inhdetachpending, false) as detaching
from pg_class c left join pg_inherits i on i.inhrelid = c.oid
where c.relnamespace = 'feedgate'::regnamespace and c.relkind = 'r' and c.relname ~ '^events_\d+_\d+$';

-- Keeps at least one whole partition ahead. CREATE then ATTACH, because CREATE .. PARTITION OF would
-- queue every writer behind the slowest reader.
create function feedgate.extend_partitions(width_ms bigint) returns void language plpgsql
set lock_timeout = '2s' as $$
declare
  now_ms bigint := greatest((select last_value from feedgate.last_tick), feedgate.clock_tick()) >> 12;
  from_ms bigint;
  to_ms bigint;
  name text;
begin
  perform pg_advisory_xact_lock(1717920103, 2);
  from_ms := (select coalesce(max(ends_ms), 0) from feedgate.partitions);
  while from_ms < now_ms + width_ms loop
    to_ms := greatest(from_ms, now_ms) + width_ms;
    name := format('events_%s_%s', from_ms, to_ms);
    execute format('create table feedgate.%I (like feedgate.events including all)', name);
    execute format('alter table feedgate.events attach partition feedgate.%I for values from (%L) to (%L)', name,
                   feedgate.tick_id(from_ms << 12, '\x0000000000000000'),
                   feedgate.tick_id(to_ms << 12, '\x0000000000000000'));
    from_ms := to_ms;
  end loop;
end $$;

-- Raises the watermarks over every event before `horizon`, which may be removed once this has committed.
-- Returns false, having done nothing, if another node is at it.
create function feedgate.mark_purged(horizon uuid) returns boolean language plpgsql
set plan_cache_mode = force_custom_plan as $$
declare
  marked uuid;
begin
  if not pg_try_advisory_xact_lock(1717920103, 3) then
    return false;
  end if;
  marked := (select coalesce(purged_to, origin) from feedgate.log_state);
  with marks as (
    insert into feedgate.watermarks
    select feed, max(e.id::text collate "C")::uuid
    from feedgate.events e,
         unnest(array[organization_feed, case when to_user then user_feed end,
                      case when to_group then group_feed else ~group_feed end]) feed
    where e.id > marked and e.id < horizon and feed is not null
    group by feed
    on conflict (feed) do update set purged_to = excluded.purged_to
    returning purged_to
  )
  update feedgate.log_state set purged_to = newest.purged_to
  from (select purged_to from marks order by purged_to desc limit 1) newest;
  return true;
end $$;

-- Where subscriptions resume. The key is a hash of the subject, the feed, its filters and the name.
create table feedgate.positions (
  key uuid primary key,
  cursor uuid not null,
  named boolean not null,
  used_at timestamptz not null default now()
) with (fillfactor = 50);
