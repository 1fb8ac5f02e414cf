-- Leaves each of these users at most $3 unnamed positions. Those of closed connections are deleted first,
-- and then the least recently used.
delete from feedgate.positions where key = any(array(
  select excess.key from unnest($1::text[], $2::uuid[]) users (organization, subject), lateral (
    select key from feedgate.positions p
    where p.organization = users.organization and p.subject = users.subject and not p.named
    order by is_closed, used_at desc offset $3) excess))
