-- Noticing that the database's address leads to another server, and carrying on there without a gap.

-- Differs between any two runs of Postgres, between two databases, and after a restore into the same one.
create function feedgate.server_id() returns bigint language plpgsql stable as $$
begin
  return hashtextextended(concat_ws(' ',
    extract(epoch from pg_postmaster_start_time()),
    (select oid from pg_database where datname = current_database()),
    'feedgate.log_state'::regclass::oid), 0);
end $$;

-- A node passes the id of the server that it follows. On any other server, a read could end before events
-- that the node has seen, and an append could mint ids below cursors that it has handed out.
create function feedgate.check_server(expected bigint) returns boolean language plpgsql stable as $$
begin
  if expected <> feedgate.server_id() then
    raise exception 'the connection leads to another server than the one that this node follows'
      using errcode = 'FG001';
  end if;
  return true;
end $$;

create table feedgate.server (
  single boolean primary key default true check (single),
  -- The server that a node adopted last.
  id bigint,
  -- How far new ids run ahead of the nodes' own clocks. Nodes keep it up to date.
  clock_lead_ms bigint not null default 0
) with (fillfactor = 10);
insert into feedgate.server default values;

-- The inverse of `tick_id`.
create function feedgate.id_tick(id uuid) returns bigint language sql immutable
return (('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint << 12)
     | ('x' || substr(id::text, 16, 3))::bit(12)::bigint;

-- A node calls this before it follows a server: when it starts, and whenever the server has changed.
--
-- The server may be a standby that missed the last commits, or whose clock is behind. It may be a copy made
-- by logical replication, whose sequences are back at their start. This moves every counter past the values
-- that the previous server can have given out.
--
--   previous_tick    what the previous server's clock shows now, as this node works it out; null at its start
--   previous_change  the last journal position that this node saw; null at its start
--   node_ms          this node's own clock
create function feedgate.adopt_server(previous_tick bigint, previous_change bigint, node_ms bigint)
returns bigint language plpgsql as $$
declare
  -- A node whose own clock is wrong can push ids ahead by no more than this.
  max_skew_ms constant bigint := 3600000;
  stored feedgate.server;
  is_new boolean;
  next_tick bigint;
  last_position bigint;
begin
  perform pg_advisory_xact_lock(1717920103, 1);
  select * into stored from feedgate.server for update;
  is_new := stored.id is distinct from feedgate.server_id();

  next_tick := greatest((select last_value from feedgate.last_tick), feedgate.id_tick(feedgate.head()), previous_tick);
  if is_new then
    -- A node that has just started never saw the previous server, but knows how its clock ran.
    next_tick := greatest(next_tick, least(node_ms + stored.clock_lead_ms, (feedgate.clock_tick() >> 12) + max_skew_ms) << 12);
    update feedgate.server set id = feedgate.server_id();
  end if;
  perform setval('feedgate.last_tick', next_tick);

  -- A token carries the journal position of its issue, and a revocation covers those below its own. Ticks
  -- rise far faster than positions do, so this one is above every token's, whichever changes were lost.
  update feedgate.journal_head set position = greatest(position, previous_change, next_tick) + 1
  where is_new or position < previous_change;

  last_position := greatest((select max(position) from feedgate.outbox), (select max(position) from feedgate.outbox_rejects));
  if last_position > (select case when is_called then last_value else 0 end from feedgate.outbox_position_seq) then
    perform setval('feedgate.outbox_position_seq', last_position);
  end if;

  perform feedgate.repair_privileges();
  return feedgate.server_id();
end $$;
