-- Leaves the caller $2 of the organization $1 at most $3 unnamed positions. Those of closed connections are
-- deleted first, and then the least recently used. It waits for no row, so it cannot deadlock with a save.
delete from feedgate.positions where key = any(array(
  select key from feedgate.positions
  where key = any(array(
    select key from feedgate.positions where organization = $1 and subject = $2 and not named
    order by is_closed, used_at desc offset $3))
  for update skip locked))
