-- Events that go to further users and groups. Their names are packed into the event's `route`, and this
-- table finds such events by feed. An event with no further recipients has no row here.

create table feedgate.recipients (
  feed bigint not null,
  event_id uuid not null,
  primary key (feed, event_id)
);
create index recipients_event on feedgate.recipients (event_id);

-- A route with many recipients does not fit in its row.
alter table feedgate.events alter route set storage external;

-- `feedgate.append`, on the right server and at READ COMMITTED, still in one statement. `base` is null where
-- `append` returns no row.
--
-- `recipient_feeds[i]` is a feed of the event whose place in the batch is `recipient_events[i]`, counted from 1.
-- `journal` is the number of the last access change, which a node must have before it sends these events.
create procedure feedgate.append_batch(
  server bigint, node text, random_half bytea, outbox_rows bigint[], keys uuid[],
  organization_feeds bigint[], user_feeds bigint[], group_feeds bigint[], to_users boolean[], to_groups boolean[],
  organizations text[], routes bytea[], tails text[], recipient_events int[], recipient_feeds bigint[],
  out previous bigint, out base bigint, out originals uuid[], out journal bigint
) language plpgsql as $$
begin
  if current_setting('transaction_isolation') <> 'read committed' then
    -- The level can be set only at the start of a transaction.
    commit;
    set transaction isolation level read committed;
  end if;
  if feedgate.check_server(server) then
    select appended.*, (select position from feedgate.journal_head limit 1) into previous, base, originals, journal
    from feedgate.append(node, random_half, outbox_rows, keys, organization_feeds, user_feeds, group_feeds,
                         to_users, to_groups, organizations, routes, tails) appended;
  end if;
  if base is not null and recipient_feeds is not null then
    insert into feedgate.recipients
    select feed, feedgate.tick_id(base + place, random_half)
    from unnest(recipient_events, recipient_feeds) given (place, feed)
    where originals[place] is null
    on conflict do nothing;
  end if;
end $$;

-- As in migration 0002, and for the feeds of further recipients too.
create or replace function feedgate.mark_purged(horizon uuid) returns boolean language plpgsql
set plan_cache_mode = force_custom_plan as $$
declare
  marked uuid;
begin
  if not pg_try_advisory_xact_lock(1717920103, 3) then
    return false;
  end if;
  marked := (select coalesce(purged_to, origin) from feedgate.log_state);
  with expired (feed, id) as (
    select feed, e.id
    from feedgate.events e,
         unnest(array[organization_feed, case when to_user then user_feed end,
                      case when to_group then group_feed else ~group_feed end]) feed
    where e.id > marked and e.id < horizon and feed is not null
    union all
    select feed, event_id from feedgate.recipients where event_id > marked and event_id < horizon
  ), marks as (
    insert into feedgate.watermarks
    select feed, max(id::text collate "C")::uuid from expired group by feed
    on conflict (feed) do update set purged_to = excluded.purged_to
    returning purged_to
  )
  update feedgate.log_state set purged_to = newest.purged_to
  from (select purged_to from marks order by purged_to desc limit 1) newest;
  return true;
end $$;
