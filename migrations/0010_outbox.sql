-- Draining the outbox on one node at a time, and from each organization in turn.

create index outbox_organization on feedgate.outbox (organization, position);

-- The node that drains. The lease only saves work: `take_from_outbox` keeps two nodes from moving one row.
create unlogged table feedgate.outbox_lease (
  single boolean primary key default true check (single),
  node text not null,
  renewed_at timestamptz not null
) with (fillfactor = 10);

-- `read_outbox` stays for now, because 0.1.0 nodes that are running during the upgrade drain through it.

-- For each organization, the first and last position that was committed since the snapshot `seen`. There is
-- always a row, to carry the snapshot for the next call.
--
-- Scanning from the start of the table would step over every dead row that vacuum has yet to remove, and
-- over the rows of transactions that are still committing. So this asks the index on `transaction` for just
-- the transactions that have ended since. Snapshots are written xmin:xmax:open transactions. For example:
--
--   seen  100:104:100,102     100 and 102 were open, and nothing from 104 on had ended
--   now   100:110:100,107     100 and 107 are open, and nothing from 110 on has ended
--
-- `was_open` looks up 102 and 104, and leaves out 100. `between_open` scans 105 to 106 and 108 to 109.
create function feedgate.find_outbox_commits(seen pg_snapshot)
returns table (snapshot text, organization text, first_position bigint, last_position bigint) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
  if seen::text = pg_current_snapshot()::text then
    snapshot := seen;
    return next;
    return;
  end if;
  if pg_snapshot_xmax(seen) > pg_snapshot_xmax(pg_current_snapshot()) then
    raise exception 'transaction ids have gone back, as they can in a crash' using errcode = 'FG001';
  end if;
  return query
    with edges as (
      select edge, lead(edge) over (order by edge) as next_edge
      from (select pg_snapshot_xip(pg_current_snapshot()) union select pg_snapshot_xmax(seen)
            union select pg_snapshot_xmax(pg_current_snapshot())) known (edge)
      where edge >= pg_snapshot_xmax(seen)
    ), between_open as (
      select found.* from edges, lateral (
        select o.organization, o.position from feedgate.outbox o
        where o.transaction > edge and o.transaction < next_edge offset 0) found
    ), was_open as (
      select found.*
      from (select pg_snapshot_xip(seen) union all select pg_snapshot_xmax(seen)) unfinished (id), lateral (
        select o.organization, o.position from feedgate.outbox o
        where o.transaction = id and pg_visible_in_snapshot(id, pg_current_snapshot()) offset 0) found
    ), ranges as (
      select ended.organization, min(ended.position), max(ended.position)
      from (table between_open union all table was_open) ended
      group by ended.organization
    )
    select taken.snapshot, ranges.*
    from (select pg_current_snapshot()::text as snapshot) taken left join ranges on true;
end $$;

-- Up to `counts[i]` rows of `organizations[i]`, from `firsts[i]` to `lasts[i]`; `turn` is i. Once the rows
-- before it hold `max_bytes`, a row comes without its input.
--
-- A transaction that has committed since `seen` is left for the next call, because its earlier rows may lie
-- below the range. Rows restored from another server have ids that no snapshot here knows, and are read.
--
-- For example, take organizations {acme, beta}, firsts {10, 12}, lasts {14, 12} and counts {2, 1}:
--
--   position  organization  its transaction
--   10        acme          had committed at `seen`    returned, with turn 1
--   11        acme          has committed since        left out; the next find_outbox_commits reports it
--   12        beta          had committed at `seen`    returned, with turn 2
--   13        acme          had committed at `seen`    returned, with turn 1
--   14        acme          had committed at `seen`    left out, because acme already has its two rows
create function feedgate.read_outbox_batch(
  seen pg_snapshot, organizations text[], firsts bigint[], lasts bigint[], counts bigint[], max_bytes int
) returns table (turn bigint, "position" bigint, input text) language plpgsql
set plan_cache_mode = force_generic_plan set jit = off
set enable_seqscan = off set enable_bitmapscan = off set enable_sort = off as $$
begin
  return query
    select wanted.turn, found.position,
           case when sum(octet_length(found.input)) over in_order - octet_length(found.input) < max_bytes
                then found.input end
    from unnest(organizations, firsts, lasts, counts) with ordinality
         wanted (organization, first_position, last_position, count, turn),
    lateral (
      -- With `= any(array[..])` and no sorting, only the index on the organization gives this order.
      select o.position, o.input from feedgate.outbox o
      where o.organization = any(array[wanted.organization])
        and o.position between wanted.first_position and wanted.last_position
        and (pg_visible_in_snapshot(o.transaction, seen) or not pg_visible_in_snapshot(o.transaction, pg_current_snapshot()))
      order by o.organization, o.position limit wanted.count) found
    window in_order as (order by wanted.turn, found.position)
    order by wanted.turn, found.position;
end $$;
